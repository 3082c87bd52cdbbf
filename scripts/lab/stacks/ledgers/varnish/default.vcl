vcl 4.1;
import directors;
import std;

backend invoices-0 { .host = "127.0.0.1:26010"; }
backend invoices-1 { .host = "127.0.0.1:26011"; }
backend invoices-2 { .host = "127.0.0.1:26012"; }
backend taxes-1 { .host = "127.0.0.1:26021"; }
backend taxes-2 { .host = "127.0.0.1:26022"; }
backend customers { .host = "127.0.0.1:26030"; }

sub vcl_init {
  new invoices = directors.round_robin();
  invoices.add_backend(invoices-0);
  invoices.add_backend(invoices-1);
  invoices.add_backend(invoices-2);
  new taxes = directors.round_robin();
  taxes.add_backend(taxes-1);
  taxes.add_backend(taxes-2);
}

sub vcl_recv {
  if (std.port(local.ip) == 26020) { set req.backend_hint = taxes.backend(); }
  elsif (req.url ~ "^/customers/") { set req.backend_hint = customers; }
  elsif (req.url ~ "^/(invoices|balance|pdf)") { set req.backend_hint = invoices.backend(); }
  elsif (req.url ~ "^/login") { return (synth(401)); }
  else { return (synth(404)); }
  return (pass);
}

sub vcl_backend_response { set beresp.http.x-backend = beresp.backend.name; }

sub vcl_backend_error {
  if (bereq.retries == 0 && bereq.url ~ "^/vat") { return (retry); }
  set beresp.http.x-backend = beresp.backend.name;
}
