<?php

declare(strict_types=1);

namespace Example;

use Closure;
use Fiber;
use Redlock\EventLoop;

/**
 * A small event loop for plain Fibers. Its first three methods are all that Redlock
 * needs of any loop: Redlock\Client::useEventLoop($loop).
 */
final class FiberLoop implements EventLoop
{
    /** @var list<array{float, Closure}> Each with its time. */
    private array $tasks = [];
    /** @var ?array{resource, Closure} */
    private ?array $watch = null;

    public function canSuspend(): bool
    {
        return Fiber::getCurrent() !== null;
    }

    public function suspend(Closure $prepare): void
    {
        $prepare(Fiber::getCurrent()->resume(...));
        Fiber::suspend();
    }

    public function watch(int $descriptor, Closure $callback): Closure
    {
        // Only the command line has php://fd. Elsewhere, call $callback from a timer.
        $this->watch = [fopen("php://fd/$descriptor", 'r'), $callback];
        return fn () => $this->watch = null;
    }

    public function sleep(float $seconds): void
    {
        $this->suspend(fn (Closure $resume) => $this->tasks[] = [hrtime(true) / 1e9 + $seconds, $resume]);
    }

    /** Resumes Fibers until none is waiting. */
    public function run(): void
    {
        while ($this->tasks !== [] || $this->watch !== null) {
            usort($this->tasks, fn (array $a, array $b) => $a[0] <=> $b[0]);
            $microseconds = $this->tasks === [] ? 1_000_000 : (int) ($this->tasks[0][0] * 1e6 - hrtime(true) / 1e3);
            if ($microseconds <= 0) {
                array_shift($this->tasks)[1]();
            } elseif ($this->watch === null) {
                usleep($microseconds);
            } else {
                [$read, $none] = [[$this->watch[0]], null];
                if (stream_select($read, $none, $none, 0, $microseconds) > 0) {
                    $this->watch[1]();
                }
            }
        }
    }
}
