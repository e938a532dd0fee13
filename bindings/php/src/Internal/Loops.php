<?php

declare(strict_types=1);

namespace Redlock\Internal;

use Fiber;
use FiberError;
use Redlock\EventLoop;
use Redlock\KeyedLockInterface;
use Redlock\LockInterface;
use Redlock\RedlockException;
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
    private const PARENTS = [
        Handle::class, EventLoop::class, LockInterface::class, KeyedLockInterface::class, RedlockException::class,
    ];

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
        $swoole = self::$swoole ?? self::findSwoole();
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
     * Swoole lets other coroutines run while PHP loads a class's parent, and
     * PHP tells those that the class does not exist. So parents are loaded first.
     */
    public static function loadParents(): void
    {
        if (class_exists(Swoole::class, false)) {
            array_map('class_exists', self::PARENTS);
        }
    }

    /** Whether the caller, which is in a Fiber, is one of an event loop's coroutines. */
    public static function runsCaller(): bool
    {
        return (class_exists(Swoole::class, false) && Swoole::getCid() > 0)
            || (class_exists(Revolt::class, false) && Revolt::getDriver()->isRunning())
            || self::$chosen?->loop->canSuspend() === true;
    }

    /** Loading a class lets other coroutines run, and they must all get the same one. */
    private static function findSwoole(): Dispatcher|false
    {
        $found = class_exists(Swoole::class, false) ? new Dispatcher(new SwooleLoop()) : false;
        return self::$swoole ??= $found;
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
