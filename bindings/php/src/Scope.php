<?php

declare(strict_types=1);

namespace Redlock;

use Redlock\Internal\Coroutine;
use Redlock\Internal\LockHandle;
use Redlock\Internal\Request;
use WeakMap;
use WeakReference;

/**
 * The locks that one job takes, through any client or adapter. Its end does for them what the
 * end of a request does. Earlier locks are not its own, nor are those of other coroutines.
 * A Fiber that no event loop runs counts as the main program, unless it has a scope of its own.
 */
final class Scope
{
    /** @var WeakMap<LockHandle, true> Weak, so that a long scope does not grow with each lock. */
    private readonly WeakMap $locks;

    private function __construct(private readonly Coroutine $coroutine)
    {
        /** @var WeakMap<LockHandle, true> */
        $this->locks = new WeakMap();
        $coroutine->scopes[spl_object_id($this)] = WeakReference::create($this->locks);
    }

    /**
     * Runs $job in a scope, and returns what it returned.
     *
     * @template T
     * @param callable(): T $job
     * @return T
     */
    public static function run(callable $job): mixed
    {
        $scope = self::begin();
        try {
            return $job();
        } finally {
            $scope->end();
        }
    }

    /** For a job that begins in one callback and ends in another. Dropping a scope releases nothing. */
    public static function begin(): self
    {
        Coroutine::$anyScope = true;
        return new self(Coroutine::current());
    }

    /**
     * Releases the locks that are still held and not detached. It throws for none of them:
     * a release that fails is retried in the background. Any coroutine may call it, and again.
     */
    public function end(): void
    {
        $this->seal();
        $locks = [];
        foreach ($this->locks as $lock => $_) {
            $locks[] = $lock;
        }
        Request::release($locks);
    }

    /** @internal Later locks are not this scope's. */
    public function seal(): void
    {
        unset($this->coroutine->scopes[spl_object_id($this)]);
    }

    public function __destruct()
    {
        $this->seal();
    }

    private function __clone()
    {
    }
}
