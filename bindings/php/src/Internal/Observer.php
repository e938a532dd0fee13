<?php

declare(strict_types=1);

namespace Redlock\Internal;

use Closure;
use Redlock\Event;
use WeakMap;
use WeakReference;

/**
 * Carries the library's reports to the user's function. That runs where a signal
 * handler could, so the binding is as safe against whatever it does.
 *
 * @internal
 */
final class Observer
{
    private static bool $runsAtShutdown = false;

    /** @var array<int, Handle> A redlock_observer for each client, by its serial. */
    private array $queues = [];
    /** @var list<Event> */
    private array $pending = [];
    /** @var WeakMap<Coroutine, WeakReference<\stdClass>> To a local of deliver(): a `finally` may be cut short. */
    private WeakMap $deliveries;

    /** @param Closure(Event): mixed $callback */
    public function __construct(private readonly Closure $callback)
    {
        /** @var WeakMap<Coroutine, WeakReference<\stdClass>> */
        $this->deliveries = new WeakMap();
        if (!self::$runsAtShutdown) {
            self::$runsAtShutdown = true;
            register_shutdown_function(Request::tellObserverAll(...));
        }
    }

    public function watch(ClientHandle $client): void
    {
        $queue = $this->queues[$client->serial] = new Handle('redlock_observer_free');
        $client->call('redlock_observer_new', [$queue->cell]);
    }

    public function forget(ClientHandle $client): void
    {
        ($this->queues[$client->serial] ?? null)?->free();
        unset($this->queues[$client->serial]);
    }

    /**
     * What the callback's own locks cause waits for the next time, or this would never end.
     * Other coroutines do not wait for one that the callback has suspended.
     */
    public function deliver(): void
    {
        $coroutine = Coroutine::current();
        if (($this->deliveries[$coroutine] ?? null)?->get() !== null) {
            return;
        }
        $delivery = new \stdClass();
        $this->deliveries[$coroutine] = WeakReference::create($delivery);
        foreach ($this->queues as $queue) {
            $this->collect($queue);
        }
        while (($event = array_shift($this->pending)) !== null) {
            ($this->callback)($event);
        }
    }

    private function collect(Handle $queue): void
    {
        $report = Handle::borrow('redlock_report_free');
        try {
            while (($next = $queue->ask('redlock_observer_next')) instanceof \FFI\CData) {
                $report->cell[0] = $next;
                $event = Copy::event($report);
                $report->clear();
                if ($event !== null) {
                    $this->pending[] = $event;
                }
            }
        } finally {
            $report->giveBack();
        }
    }
}
