<?php

declare(strict_types=1);

namespace Redlock\Bench;

use Closure;
use Redlock\Client;
use Redlock\Kind;

const CONTENDED = 'contended';

function now(): int
{
    return (int) hrtime(true);
}

function nap(int $ns): void
{
    if ($ns > 0) {
        usleep(intdiv($ns, 1000));
    }
}

/** @return list<int> */
function cycles(Closure $acquire, string $url, int $span, int $limit): array
{
    $start = now();
    for ($done = 0; $done < $limit && now() - $start < $span; $done++) {
        $acquire('php')();
    }
    while (inBackground($url) && (new Client($url))->inspect('php')->kind !== Kind::Free) {
        continue;
    }
    return [$done, now() - $start];
}

/** @return list<int> */
function contend(Closure $acquire, int $start, int $end, int $hold, int $pause): array
{
    $turns = [];
    nap($start - now());
    for ($asked = now(); $asked < $end; $asked = now()) {
        $release = $acquire(CONTENDED);
        $got = now();
        nap($hold);
        $done = now();
        $release();
        array_push($turns, $asked, $got, $done);
        nap($pause);
    }
    return $turns;
}

/**
 * Waits for the lock, and meanwhile answers each SIGUSR1 with the moment its handler ran.
 *
 * @return list<int>
 */
function take(Closure $acquire): array
{
    pcntl_async_signals(true);
    pcntl_signal(SIGUSR1, static fn () => print(now() . "\n"));
    $acquire(CONTENDED);
    return [now()];
}
