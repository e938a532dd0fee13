<?php

declare(strict_types=1);

namespace Redlock\Internal;

use Fiber;
use Revolt\EventLoop as Revolt;
use Revolt\EventLoop\FiberLocal;
use Swoole\Coroutine as Swoole;
use WeakMap;
use WeakReference;

use function class_exists;
use function strlen;

/**
 * What belongs to one of a request's lines of work: a Swoole coroutine, a Fiber, or the main program.
 *
 * @internal
 */
final class Coroutine
{
    private const LONGEST_OWNER = 65536;

    /** Until a scope begins, no acquire need ask whose it is. */
    public static bool $anyScope = false;
    private static int $made = 0;
    private static ?self $main = null;
    /** @var ?WeakMap<object, self> By Fiber, or by Swoole's context. */
    private static ?WeakMap $others = null;
    /** @var ?FiberLocal<self> */
    private static ?FiberLocal $ofRevolt = null;

    /** No other coroutine of this request ever has it. */
    public readonly int $id;
    /** @var array<int, WeakReference<WeakMap<LockHandle, true>>> The locks of each open scope. */
    public array $scopes = [];
    private ?string $salt = null;

    private function __construct()
    {
        $this->id = self::$made++;
    }

    public function isMain(): bool
    {
        return $this === self::$main;
    }

    public static function current(): self
    {
        // Swoole warns while it destroys a context. Its destructors then count as the main program's.
        $context = class_exists(Swoole::class, false) ? @Swoole::getContext() : null;
        $key = $context ?? Fiber::getCurrent();
        if ($key === null) {
            return self::$main ??= new self();
        }
        /** @var WeakMap<object, self> $others */
        $others = self::$others ??= new WeakMap();
        if ($context === null && !isset($others[$key]) && class_exists(Revolt::class, false)) {
            // Revolt runs one callback after another in the same Fiber.
            return (self::$ofRevolt ??= new FiberLocal(static fn (): self => new self()))->get();
        }
        return $others[$key] ??= new self();
    }

    /**
     * Whose request the caller works on. Swoole's coroutines and an event loop's Fibers may each serve
     * another. A Fiber that no loop runs is a part of the main program, as a generator is.
     */
    public static function serving(): self
    {
        $isPart = Fiber::getCurrent() !== null && !Loops::runsCaller();
        return $isPart ? self::$main ??= new self() : self::current();
    }

    /**
     * What the library knows this coroutine's $owner as. Its client outlasts the request,
     * and would let any coroutine or later request re-enter under the same word.
     */
    public function owner(string $owner): string
    {
        if ($owner === '' || strlen($owner) > self::LONGEST_OWNER) {
            // The library refuses it.
            return $owner;
        }
        $this->salt ??= random_bytes(16);
        return $this->salt . hash('sha256', $owner, true);
    }

    /** Puts a new lock in the caller's open scopes, or if it has none, in those of the program that it is a part of. */
    public static function addToScopes(LockHandle $lock): void
    {
        foreach (self::current()->scopes ?: self::serving()->scopes as $locks) {
            $locks->get()?->offsetSet($lock, true);
        }
    }
}
