use strict;
use warnings;
use DBI;
use JSON::PP;
use Log::Log4perl qw(:easy);
use Time::HiRes qw(sleep);

Log::Log4perl->easy_init({ level => $INFO, layout => '[%d{ISO8601}] [%P] %p %F{1}:%L - %m{chomp}%n' });
INFO "catalog $ENV{APP_VERSION} loaded";

sub answer {
  my ($kind, $id) = @_;
  my $db = DBI->connect('dbi:MariaDB:tunes;host=db.tunes.lan', 'catalog', $ENV{DB_PASSWORD}, { RaiseError => 1, PrintError => 0 });
  return $db->selectrow_hashref('SELECT * FROM tracks WHERE id = ?', undef, $id) if $kind eq 'tracks';
  if ($kind eq 'albums') {
    return $db->selectall_arrayref('SELECT id, (SELECT COUNT(*) FROM plays WHERE track = t.id) FROM tracks t WHERE album = ?', undef, $id);
  }
  my $hits = $db->selectall_arrayref('SELECT id, seconds FROM tracks WHERE album = ? LIMIT 1', undef, $id);
  WARN "no hits for query $id" unless @$hits;
  # Stands for the ranking of the hits, and spends no CPU on it.
  sleep 0.3 + rand 0.2;
  return [ map { 60 / $_->[1] } @$hits ];
}

sub {
  my $path = shift->{PATH_INFO};
  my $found = eval { answer($path =~ m{^/(\w+)/(\d+)}) };
  ERROR "$path: $@" if $@;
  my $status = $@ ? 500 : $found ? 200 : 404;
  return [ $status, [ 'X-Served-By' => $ENV{INSTANCE} ], [ encode_json($found // {}) ] ];
};
