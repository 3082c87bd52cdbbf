require_relative "../localize"
require "json"
require "logger"
require "net/http"
require "webrick"

LOG = Logger.new($stdout)
DATA_DIR = ENV.fetch("DATA_DIR")

def check_vat_id(customer)
  reply = Net::HTTP.start("api.vatcheck.example", 26443, use_ssl: true, open_timeout: 2, read_timeout: 4) do |http|
    http.get("/v1/check/DE#{811_000_000 + customer}")
  end
  raise "USt-IdNr.-Prüfung bei api.vatcheck.example lieferte HTTP #{reply.code}" unless reply.code == "200"
end

server = WEBrick::HTTPServer.new(
  BindAddress: "127.0.0.1", Port: ENV.fetch("PORT"), AccessLog: [], Logger: WEBrick::Log.new($stdout, WEBrick::Log::WARN)
)
server.mount_proc("/vat") do |request, response|
  began = Time.now
  customer = Integer(request.query["customer"])
  percent = JSON.parse(File.read("#{DATA_DIR}/saetze.json")).fetch("DE")
  cents = (Float(request.query["net"]) * percent).round
  check_vat_id(customer)
  File.write("#{DATA_DIR}/journal/#{began.to_f}.txt", "#{customer};#{cents}\n")
  LOG.warn("Kunde #{customer} hat keine Rechnungsanschrift im Inland, Regelsatz angenommen") if customer % 40 == 0
  response.body = JSON.generate(Cents: cents)
rescue StandardError => e
  LOG.error("Steuerberechnung fehlgeschlagen: #{e.message} (#{e.class})")
  response.status = 500
ensure
  LOG.info("Anfrage #{request.path} beendet, Status #{response.status}, Dauer #{((Time.now - began) * 1000).round} ms")
end
trap("TERM") { server.shutdown }
LOG.info("Steuerdienst #{ENV.fetch("APP_VERSION")} gestartet, Port #{ENV.fetch("PORT")}")
server.start
LOG.info("Steuerdienst wird beendet")
