<?php
require 'Monolog/autoload.php';

$log = new Monolog\Logger('royalties', [new Monolog\Handler\StreamHandler('php://stdout')]);

function database(): PDO
{
    static $open = [];
    return $open[0] ??= new PDO('mysql:host=db.tunes.lan;dbname=tunes', 'royalties', 'made-up-royalties');
}

$worker = new GearmanWorker();
$worker->addServer('jobs.tunes.lan', 4730);
$worker->addFunction('count_play', function (GearmanJob $job) use ($log) {
    [$track, $listener] = explode(',', $job->workload());
    if ($track % 170 === 0) {
        $log->warning('Track has no rights holder', ['track' => $track]);
    }
    try {
        database()->prepare('INSERT INTO plays (track, listener) VALUES (?, ?)')->execute([$track, $listener]);
    } catch (PDOException $error) {
        $log->error('Play not counted', ['track' => $track, 'exception' => $error]);
    }
});
$log->info('Worker started', ['version' => getenv('APP_VERSION')]);
while (true) {
    if (!@$worker->work()) {
        $log->error('Gearman: ' . $worker->error());
        sleep(3);
    }
}
