require "excon"
require "json"
require "logger"
require "sequel"
require "webrick"

$stdout.sync = true
NIVELES = { "INFO" => "INFO", "WARN" => "AVISO", "ERROR" => "ERROR" }.freeze
REGISTRO = Logger.new($stdout, formatter: ->(nivel, hora, _, texto) { "#{hora.strftime('%F %T.%L')} [#{NIVELES[nivel]}] #{texto}\n" })
BD = Sequel.connect("mysql2://cobros:made-up-cobros@db.tunes.lan/tunes", max_connections: 6, pool_timeout: 3)
CALIDADES = { "individual" => 320, "familiar" => 320, "estudiante" => 160 }.freeze

class Rechazo < StandardError; end

Thread.new do
  loop do
    $tarifas = { leidas: Time.now, precios: JSON.parse(File.read("tarifas.json")) }
    sleep 10
  end
end

def suscripcion(id)
  fila = BD[:suscripciones].first(id: id) or return
  { kbps: CALIDADES.fetch(fila[:plan]) { raise Rechazo, "el plan «#{fila[:plan]}» no existe" } }
end

def renovar(id)
  raise Rechazo, "no hay tarifa vigente" if Time.now - $tarifas[:leidas] > 30

  inicio = Time.now
  respuesta = Excon.post("https://api.pagora.example:8443/v1/cargos", ssl_ca_file: "/srv/ca.pem", read_timeout: 5)
  raise Rechazo, "api.pagora.example respondió #{respuesta.status}" unless respuesta.status == 200

  pasarela = ((Time.now - inicio) * 1000).round
  BD[:suscripciones].where(id: id).update(renovada: Time.now)
  REGISTRO.info "suscripción #{id} renovada (pagora: #{pasarela} ms)"
  REGISTRO.warn "la tarjeta del cliente #{id} caduca este mes" if (id % 25).zero?
  {}
end

servidor = WEBrick::HTTPServer.new(BindAddress: "127.0.0.1", Port: 7300, AccessLog: [], Logger: WEBrick::Log.new($stdout, WEBrick::Log::WARN))
{ "suscripciones" => %i[suscripcion consultar], "renovaciones" => %i[renovar renovar] }.each do |ruta, (accion, verbo)|
  servidor.mount_proc("/#{ruta}") do |peticion, respuesta|
    id = peticion.path[/\d+/].to_i
    respuesta["X-Served-By"] = "cobros"
    resultado = send(accion, id)
    respuesta.status = resultado ? 200 : 404
    respuesta.body = resultado.to_json
  rescue StandardError => e
    REGISTRO.error "no se pudo #{verbo} la suscripción #{id}: #{e.message}"
    respuesta.status = 500
  end
end
trap("TERM") { servidor.shutdown }
REGISTRO.info "cobros #{ENV['APP_VERSION']} escuchando en el puerto 7300"
servidor.start
