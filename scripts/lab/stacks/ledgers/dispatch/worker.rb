require_relative "../localize"
require "net/http"
require "redis"

STREAM = "outbox"

def note(level, text) = puts("#{Time.now.strftime("%F %T")} [#{level}] #{text}")

def deliver(fields)
  Net::HTTP.get_response(URI("http://customers.lan:26030/customers/#{fields["customer"]}"))
  reply = Net::HTTP.start("ap.peppolink.example", 26444, use_ssl: true, read_timeout: 4) do |http|
    http.post("/documents", fields["invoice"], "content-type" => "text/plain")
  end
  raise "ap.peppolink.example a répondu #{reply.code}" unless reply.code == "200"
end

redis = Redis.new(host: "redis.lan")
redis.xgroup(:create, STREAM, "dispatch", "0", mkstream: true) unless redis.exists?(STREAM)
note("INFO", "démarrage de l'expéditeur, version #{ENV.fetch("APP_VERSION")}")
trap("TERM") { exit }
# "0" asks again for what was read and not acknowledged, and ">" for what is new.
from = "0"
loop do
  id, fields = redis.xreadgroup("dispatch", "worker", STREAM, from, count: 1, block: 2000)[STREAM]&.first
  from = ">"
  next unless id

  deliver(fields)
  redis.xack(STREAM, "dispatch", id)
  redis.xdel(STREAM, id)
  note("INFO", "facture #{fields["invoice"]} envoyée")
rescue StandardError => e
  note("ERREUR", "échec de l'envoi, nouvel essai dans 1 s : #{e.message} (#{e.class})")
  from = "0"
  sleep 1
end
