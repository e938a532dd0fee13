<?php

declare(strict_types=1);

namespace Redlock;

use Redlock\Internal\ClientHandle;
use Redlock\Internal\Copy;
use Redlock\Internal\Handle;
use Redlock\Internal\Library;
use Redlock\Internal\LockHandle;
use Redlock\Internal\Loops;
use Redlock\Internal\Millis;
use Redlock\Internal\Observer;
use Redlock\Internal\Options;
use Redlock\Internal\Request;
use Redlock\Internal\Status;
use Redlock\Internal\Url;

use function func_num_args;
use function strlen;

/**
 * The way to one Redis deployment. Clients with the same URL share a connection,
 * which PHP's process or thread keeps across requests. Times are seconds.
 */
final class Client implements ClientInterface
{
    private readonly ClientHandle $handle;

    /**
     * Checks the URL. It connects on first use, and again whenever it must.
     *
     * @throws InvalidException|SetupException
     */
    public function __construct(#[\SensitiveParameter] string $url)
    {
        // PHP 8.1 ignores the attribute, and shows an argument's current value in stack traces.
        [$secret, $url] = [[$url], ''];
        if (str_contains($secret[0], "\0")) {
            throw new InvalidException('bad Redis URL: it contains a NUL byte; write that as %00');
        }
        $this->handle = Request::client($secret, $this);
    }

    public function acquire(
        string $name,
        float $ttl,
        float $wait = 0.0,
        bool $renew = false,
        ?float $maxHold = null,
        bool $fence = false,
        bool $shared = false,
        ?int $limit = null,
        #[\SensitiveParameter] ?string $token = null,
        ?string $owner = null,
        array $also = [],
        ?string $label = null,
        ?float $atLeast = null,
        ?int $permits = null,
        bool $flexibleLimit = false,
    ): ?Lock {
        $options = func_num_args() <= 3 ? null : new Options(
            $renew,
            $maxHold,
            $fence,
            $shared,
            $limit,
            $token,
            $owner,
            $also,
            $label,
            $atLeast,
            $permits,
            $flexibleLimit,
        );
        return $this->take($name, $ttl, $wait, $options, Status::BUSY);
    }

    /**
     * @template T
     * @param callable(Lock): T $work
     * @param array<string|int> $also
     * @return T
     */
    public function synchronized(
        string $name,
        callable $work,
        float $ttl,
        float $wait = 0.0,
        bool $renew = false,
        ?float $maxHold = null,
        bool $fence = false,
        bool $shared = false,
        ?int $limit = null,
        #[\SensitiveParameter] ?string $token = null,
        ?string $owner = null,
        array $also = [],
        ?string $label = null,
        ?float $atLeast = null,
        ?int $permits = null,
        bool $flexibleLimit = false,
    ): mixed {
        $options = new Options(
            $renew,
            $maxHold,
            $fence,
            $shared,
            $limit,
            $token,
            $owner,
            $also,
            $label,
            $atLeast,
            $permits,
            $flexibleLimit,
        );
        $lock = $this->take($name, $ttl, $wait, $options, Status::OK);
        assert($lock !== null, 'busy was thrown');
        $failed = true;
        try {
            $result = $work($lock);
            $failed = false;
            return $result;
        } finally {
            try {
                $lock->releaseUnlessDetached();
            } catch (UnavailableException) {
                // The lease covered the work, and the library retries the release.
            } catch (LostException $loss) {
                if (!$failed) {
                    throw $loss;
                }
            }
        }
    }

    public function adopt(
        string $name,
        #[\SensitiveParameter] string $token,
        bool $renew = false,
        ?float $maxHold = null,
    ): Lock {
        $lock = $this->visit($name, $token, $renew, $maxHold);
        // Last of all: if the caller never gets the lock, it stays as it was found.
        $lock->detachAtEnd(false);
        return $lock;
    }

    /**
     * @internal Adopts a lock that the end of the request will not release.
     * @throws LostException|UnavailableException|InvalidException
     */
    public function visit(
        string $name,
        #[\SensitiveParameter] string $token,
        bool $renew = false,
        ?float $maxHold = null,
    ): Lock {
        $handle = Request::newLock();
        $handle->detachAtEnd = true;
        $lock = new Lock($handle);
        $choices = new Options($renew, $maxHold);
        $options = new Handle('redlock_options_free');
        try {
            $choices->write($options);
            $arguments = [$name, strlen($name), $token, strlen($token), $options->cell[0]];
            $this->handle->request('redlock_adopt_start', $arguments, lock: $handle->cell);
            self::give($handle, $choices);
            return $lock;
        } finally {
            if (!$handle->given) {
                $handle->free();
            }
            $options->free();
        }
    }

    public function inspect(string $name): Info
    {
        return self::info($this->handle, 'redlock_inspect_start', [$name, strlen($name)])
            ?? throw new InternalException('libredlock returned no information');
    }

    public function list(string $prefix = '', bool $foreign = false): \Generator
    {
        $list = new Handle('redlock_list_free');
        try {
            $this->handle->call('redlock_list_new', [$prefix, strlen($prefix), $foreign, $list->cell]);
            while (($info = self::info($list, 'redlock_list_next_start', [])) !== null) {
                yield $info;
            }
        } finally {
            $list->free();
        }
    }

    public function forceRelease(string $name, bool $foreign = false, ?Holder $holder = null): bool
    {
        if ($holder === null) {
            [$start, $arguments] = ['redlock_force_release_start', [$foreign]];
        } elseif ($foreign) {
            throw new InvalidException('a foreign key has no holder to name');
        } elseif (str_contains($holder->host, "\0")) {
            throw new InvalidException('the host has a NUL byte');
        } else {
            [$start, $arguments] = ['redlock_force_release_holder_start', [$holder->pid, $holder->host]];
        }
        $wasHeld = false;
        $collect = static function (Handle $call) use (&$wasHeld): void {
            $wasHeld = $call->ask('redlock_call_was_held') === true;
        };
        $this->handle->request($start, [$name, strlen($name), ...$arguments], collect: $collect);
        return $wasHeld;
    }

    public function counters(): Counters
    {
        $ffi = Library::ffi();
        $total = fn (int $counter): int => (int) $this->handle->ask('redlock_client_counter', [$counter]);
        return new Counters(
            $total($ffi->REDLOCK_COUNTER_ACQUIRED),
            $total($ffi->REDLOCK_COUNTER_BUSY),
            $total($ffi->REDLOCK_COUNTER_LOST),
            $total($ffi->REDLOCK_COUNTER_RENEWED),
            $total($ffi->REDLOCK_COUNTER_ERRORS),
            $total($ffi->REDLOCK_COUNTER_WAITED_MS) / 1000.0,
        );
    }

    /**
     * Does what the end of a request does, for all clients: releases every lock
     * that is not detached, and stops all renewals. A Scope does so for one job's locks.
     */
    public static function releaseAll(): void
    {
        Request::releaseAll();
    }

    /**
     * Gives $observer the events of every client, as each call into the library returns,
     * until the request ends. It replaces the last one; null leaves none.
     *
     * @param ?callable(Event): mixed $observer
     */
    public static function observe(?callable $observer): void
    {
        $next = $observer === null ? null : new Observer($observer(...));
        Request::observe($next);
    }

    /** Lets the coroutines of an event loop other than Swoole's or Revolt's wait without blocking. Null undoes it. */
    public static function useEventLoop(?EventLoop $loop): void
    {
        Loops::choose($loop);
    }

    /** @internal This client, or one for its URL with `mixed=true`. */
    public function mixed(bool $mixed): self
    {
        return $mixed ? new self(Url::mixed($this->url(), true)) : $this;
    }

    /** @internal It may contain a password. */
    public function url(): string
    {
        return Request::urlOf($this->handle);
    }

    /**
     * @internal Refuses what an acquire would refuse, and sends nothing.
     * @throws InvalidException
     */
    public function validate(float $ttl, ?float $maxHold = null): void
    {
        // Adapters ask in every request, and no limit is near these.
        if ($maxHold === null && $ttl >= 1 && $ttl <= 86400) {
            return;
        }
        [$options, $call] = [new Handle('redlock_options_free'), new Handle('redlock_call_free')];
        try {
            $ttlMs = Millis::of('ttl', $ttl);
            (new Options(false, $maxHold))->write($options);
            $this->handle->call('redlock_acquire_start', ['a', 1, $ttlMs, 0, $options->cell[0], $call->cell]);
        } finally {
            $call->free();
            $options->free();
        }
    }

    /** A copy keeps the handle alive too. */
    public function __clone()
    {
        $this->handle->users[$this] = true;
    }

    /**
     * Yii's VarDumper throws on an FFI object.
     *
     * @return array<string, mixed>
     */
    public function __debugInfo(): array
    {
        return [];
    }

    /** @param int $expected The status that gives null; other failures are thrown. */
    private function take(string $name, float $ttl, float $wait, ?Options $choices, int $expected): ?Lock
    {
        $waitMs = $wait === 0.0 ? 0 : Millis::ofWait($wait);
        $arguments = [$name, strlen($name), Millis::of('ttl', $ttl), $waitMs, null];
        $options = null;
        $handle = Request::newLock();
        $lock = new Lock($handle);
        try {
            if ($choices !== null && $choices->any()) {
                $options = Handle::borrow('redlock_options_free');
                $choices->write($options);
                $arguments[4] = $options->cell[0];
            }
            $queues = $waitMs !== 0;
            $status = $this->handle->request('redlock_acquire_start', $arguments, $expected, $queues, $handle->cell);
            if ($status !== Status::OK) {
                return null;
            }
            self::give($handle, $choices);
            return $lock;
        } catch (LostException $loss) {
            // If the owner has dropped the lost lock, nothing else could let it start afresh.
            Request::sweep();
            throw $loss;
        } finally {
            if (!$handle->given) {
                $handle->free();
            }
            $options?->giveBack();
        }
    }

    private static function give(LockHandle $handle, ?Options $choices): void
    {
        if ($choices !== null && $choices->renews()) {
            Request::limitRenewal($handle);
        }
        $handle->given = true;
    }

    /** @param list<mixed> $arguments */
    private static function info(Handle $source, string $start, array $arguments): ?Info
    {
        $info = new Handle('redlock_info_free');
        try {
            $source->request($start, $arguments, collect: static function (Handle $call) use ($info): void {
                /** @var ?\FFI\CData $result */
                $result = $call->ask('redlock_call_info');
                $info->cell[0] = $result;
            });
            return $info->cell[0] === null ? null : Copy::info($info);
        } finally {
            $info->free();
        }
    }
}
