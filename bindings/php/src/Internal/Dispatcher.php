<?php

declare(strict_types=1);

namespace Redlock\Internal;

use Closure;
use FiberError;
use Redlock\EventLoop;

/**
 * Suspends coroutines while the library's thread runs their calls. They share one
 * redlock_events, since a loop may have room for few descriptors: select() has 1,024.
 *
 * @internal
 */
final class Dispatcher
{
    private ?Handle $events = null;
    private int $nextTag = 0;
    /** @var array<int, Closure(): void> What to do when a call is done, by its tag. */
    private array $whenDone = [];
    /** @var ?Closure(): mixed Set only while there are calls, so that the loop can end. */
    private ?Closure $unwatch = null;

    public function __construct(public readonly EventLoop $loop)
    {
    }

    /**
     * Returns when the calls are done, or at once if PHP refuses the switch.
     *
     * @param array<Handle> $calls
     * @param bool $mustFinish If the coroutine is cancelled, the calls go on without it.
     */
    public function await(array $calls, bool $mustFinish): void
    {
        if ($calls === []) {
            return;
        }
        $events = $this->events();
        /** @var \ArrayObject<int, Handle> $left */
        $left = new \ArrayObject();
        try {
            foreach ($calls as $call) {
                $tag = $this->nextTag++;
                $call->call('redlock_call_notify', [$events->cell[0], $tag]);
                $left[$tag] = $call;
            }
            $this->loop->suspend(fn (Closure $resume) => $this->resumeAfter($left, $resume));
        } catch (FiberError) {
            // The Fiber is being destroyed, and runs its `finally` blocks.
            $mustFinish = false;
        } finally {
            foreach ($left as $tag => $call) {
                unset($this->whenDone[$tag]);
                if ($mustFinish) {
                    $this->whenDone[$tag] = $call->move()->free(...);
                }
            }
            $this->watchIfNeeded();
        }
    }

    /**
     * @param \ArrayObject<int, Handle> $left Loses each call as it is done.
     * @param Closure(): mixed $resume
     */
    private function resumeAfter(\ArrayObject $left, Closure $resume): void
    {
        foreach ($left as $tag => $_) {
            $this->whenDone[$tag] = static function () use ($left, $tag, $resume): void {
                unset($left[$tag]);
                if (count($left) === 0) {
                    $resume();
                }
            };
        }
        $this->watchIfNeeded();
    }

    /** One event at a time, as a coroutine may run, and throw, within this. Its new calls wait for the next turn. */
    private function dispatch(): void
    {
        $tag = Library::tag();
        $done = Library::ffi()->REDLOCK_EVENT_DONE;
        for ($turns = count($this->whenDone); $turns > 0; $turns--) {
            if ($this->events?->ask('redlock_events_next', [$tag]) !== $done) {
                break;
            }
            $next = $this->whenDone[$tag[0]] ?? null;
            unset($this->whenDone[$tag[0]]);
            if ($next !== null) {
                $next();
            }
        }
        $this->watchIfNeeded();
    }

    private function watchIfNeeded(): void
    {
        if ($this->whenDone !== []) {
            $this->unwatch ??= $this->loop->watch($this->descriptor(), $this->dispatch(...));
        } elseif ($this->unwatch !== null) {
            [$unwatch, $this->unwatch] = [$this->unwatch, null];
            $unwatch();
        }
    }

    /** A forked child leaves the queue that it inherited, and its calls, to the parent. */
    private function events(): Handle
    {
        if ($this->events === null || $this->descriptor() < 0) {
            $this->whenDone = [];
            $this->watchIfNeeded();
            $this->events?->free();
            $this->events = new Handle('redlock_events_free');
            $this->events->call('redlock_events_new', first: [$this->events->cell]);
        }
        return $this->events;
    }

    private function descriptor(): int
    {
        return (int) ($this->events?->ask('redlock_events_fd') ?? -1);
    }
}
