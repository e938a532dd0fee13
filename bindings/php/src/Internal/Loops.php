<?php

declare(strict_types=1);

namespace Redlock\Internal;

use Fiber;
use FiberError;
use Redlock\EventLoop;
use Revolt\EventLoop as Revolt;
use Swoole\Coroutine as Swoole;

use function class_exists;

/**
 * Finds the event loop on which the caller can wait.
 *
 * @internal
 */
final class Loops
{
    private static ?Dispatcher $chosen = null;
    /** False without that extension. Revolt, by contrast, may be loaded at any time. */
    private static Dispatcher|false|null $swoole = null;
    private static ?Dispatcher $revolt = null;
    private static ?Fiber $probe = null;

    public static function choose(?EventLoop $loop): void
    {
        self::$chosen = $loop === null ? null : new Dispatcher($loop);
    }

    /** Null if the caller must block. */
    public static function current(): ?Dispatcher
    {
        $swoole = self::$swoole ??= class_exists(Swoole::class, false) ? new Dispatcher(new SwooleLoop()) : false;
        // Its coroutines are no Fibers, so PHP's rules for those do not apply.
        if ($swoole !== false && $swoole->loop->canSuspend()) {
            return $swoole;
        }
        $other = self::$chosen;
        if ($other === null && class_exists(Revolt::class, false)) {
            $other = self::$revolt ??= new Dispatcher(new RevoltLoop());
        }
        return $other !== null && $other->loop->canSuspend() && self::fibersMaySwitch() ? $other : null;
    }

    /**
     * They may not in a signal handler, nor before PHP 8.4 in a destructor. PHP tells
     * that only by refusing a switch, and a loop need not survive such a refusal.
     */
    private static function fibersMaySwitch(): bool
    {
        try {
            if (self::$probe?->isSuspended()) {
                self::$probe->resume();
            } else {
                self::$probe = new Fiber(static function (): never {
                    while (true) {
                        Fiber::suspend();
                    }
                });
                self::$probe->start();
            }
            return true;
        } catch (FiberError) {
            return false;
        }
    }
}
