<?php

// One php-fpm request of a Yii application. It answers with the moment
// at which it asked for the mutex component, and the worker's pid.

declare(strict_types=1);

namespace Redlock\Bench;

require __DIR__ . '/libraries.php';

$choice = $_SERVER['BENCH_MUTEX'];
if ($choice === 'libredlock') {
    require_once __DIR__ . '/../../bindings/php/autoload.php';
}
$url = $_SERVER['BENCH_URL'];
$class = $choice === 'libredlock' ? 'Redlock\Yii2\Mutex' : 'yii\redis\Mutex';
$application = application($url, ['class' => $class] + (inBackground($url) ? ['url' => $url] : []));

$start = hrtime(true);
if ($choice !== 'none') {
    $mutex = $application->get('mutex');
    ensure($mutex->acquire('order:42') && $mutex->release('order:42'));
}
echo $start, ' ', getmypid(), "\n";
