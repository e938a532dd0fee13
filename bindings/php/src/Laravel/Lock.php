<?php

declare(strict_types=1);

namespace Redlock\Laravel;

use Illuminate\Contracts\Cache\LockTimeoutException;
use Redlock\Client;
use Redlock\Internal\Millis;
use Redlock\Internal\RenewedTtl;
use Redlock\InvalidException;
use Redlock\Kind;
use Redlock\Lock as Held;
use Redlock\LostException;
use Redlock\UnavailableException;

use function is_callable;

/**
 * What Cache::lock() gives: the owner, at Laravel's key.
 *
 * A hold is *scoped* if it is known to end with its job or request. Any other
 * is detached, since Laravel's locks outlive the process that took them.
 */
final class Lock extends \Illuminate\Cache\Lock
{
    /** What stands for a ttl of 0 in a hold that is not renewed. */
    private const LONGEST_TTL = 366 * 86400.0;

    private readonly Owner $identity;

    private bool $wantsRenewal = false;
    private bool $wantsFence = false;
    private ?string $label = null;

    private ?Held $held = null;
    /** The client of $held, if that is renewed. */
    private ?Client $renewer = null;

    /**
     * @internal
     * @param bool $scoped Whether get() and block() give a scoped hold even without a callback.
     */
    public function __construct(
        private readonly LockConnection $connection,
        private readonly StoreOptions $options,
        string $name,
        private readonly float $ttl,
        #[\SensitiveParameter] ?string $owner,
        private bool $scoped,
    ) {
        // The parent's constructor would draw an owner.
        $this->name = $name;
        $this->identity = new Owner($owner);
    }

    /** Either copy may release what the other takes. */
    public function __clone()
    {
        $this->identity->identify($this->held);
    }

    /** Renews the lock in the background, until it is released or its job or request ends. */
    public function withRenewal(): self
    {
        $this->wantsRenewal = true;
        return $this;
    }

    /** Gives the lock a fence, which held() has. */
    public function withFence(): self
    {
        $this->wantsFence = true;
        return $this;
    }

    /** Up to 256 bytes that inspection and events show. */
    public function withLabel(string $label): self
    {
        $this->label = $label;
        return $this;
    }

    /**
     * The library's own lock behind this one. It asks Redis only for a lock that was restored.
     *
     * @throws LostException If the owner does not hold it.
     * @throws UnavailableException
     */
    public function held(): Held
    {
        $held = $this->held;
        if ($held === null) {
            $held = $this->adopt($this->identity->name);
            [$this->held, $this->renewer] = [$held, null];
        }
        $held->assertHeld();
        return $held;
    }

    /** @throws LostException|UnavailableException As held() does. */
    public function assertHeld(): void
    {
        $this->held();
    }

    /** The scheduler calls this for locks that another process releases. */
    public function acquire(): bool
    {
        return $this->take(0.0, false) !== null;
    }

    /** @param ?callable $callback */
    public function get($callback = null): mixed
    {
        $scoped = $this->scoped || is_callable($callback);
        $held = $this->take(0.0, $scoped);
        return $held === null ? false : $this->run($held, $callback);
    }

    /**
     * @param int|float|numeric-string $seconds
     * @param ?callable $callback
     */
    public function block($seconds, $callback = null): mixed
    {
        $wait = max(Millis::seconds('wait', $seconds), 0.0);
        $scoped = $this->scoped || is_callable($callback);
        $held = $this->take($wait, $scoped) ?? throw new LockTimeoutException();
        return $this->run($held, $callback);
    }

    /** @param int|float|numeric-string|null $seconds */
    public function refresh($seconds = null): bool
    {
        $ttl = $seconds === null ? $this->ttl : Millis::seconds('ttl', $seconds);
        [$own, $renewer] = [$this->held, $this->renewer];
        return $this->with(function (Held $lock) use ($ttl, $own, $renewer): void {
            $renewer = $lock === $own ? $renewer : null;
            $this->extend($lock, $ttl, $renewer);
        });
    }

    /** @throws LostException If the lock was renewed, and that failed. */
    public function release(): bool
    {
        $own = $this->held;
        try {
            if ($own !== null && $this->renewer !== null && !$own->isHeld()) {
                // Laravel's callers ignore false, and its own lock might have lasted.
                $this->held = null;
                $own->release();
                return false;
            }
            $released = $this->with(static fn (Held $lock) => $lock->release());
        } catch (UnavailableException $outage) {
            if ($own !== null) {
                $this->identity->returnToken();
            }
            throw $outage;
        }
        // Another coroutine may have acquired through this object meanwhile.
        $this->held = $this->held === $own ? null : $this->held;
        return $released;
    }

    public function forceRelease(): void
    {
        [$own, $this->held] = [$this->held, null];
        try {
            if ($own !== null && $own->isHeld()) {
                $own->release();
                return;
            }
        } catch (LostException) {
            // Someone else has it, then.
        }
        $place = $this->connection->place();
        $place->client->forceRelease($place->prefix . $this->name, foreign: true);
    }

    /** Whoever asks for the owner means to pass the lock on. */
    public function owner(): string
    {
        if ($this->scoped) {
            if ($this->wantsRenewal) {
                $this->held?->detachAtEnd();
            } else {
                if ($this->held !== null && $this->renewer !== null) {
                    $this->with(fn (Held $lock) => $this->extend($lock, $this->ttl, null));
                }
                $this->held?->detach();
                $this->renewer = null;
            }
            $this->scoped = false;
        }
        return $this->identity->identify($this->held);
    }

    public function isOwnedBy(#[\SensitiveParameter] mixed $owner): bool
    {
        if ($owner === null) {
            return !$this->isLocked();
        }
        $owner = (string) $owner;
        try {
            $isOwn = $owner === $this->identity->name;
            return $isOwn ? $this->isOwnedByCurrentProcess() : $this->adopt($owner)->isHeld();
        } catch (LostException) {
            return false;
        }
    }

    public function isOwnedByCurrentProcess(): bool
    {
        $own = $this->held;
        // An adoption has just asked Redis.
        return $this->with(static fn (Held $lock) => $lock === $own ? $lock->check() : null);
    }

    public function isLocked(): bool
    {
        $place = $this->connection->place();
        return $place->client->inspect($place->prefix . $this->name)->kind !== Kind::Free;
    }

    public function getConnectionName(): string
    {
        return $this->connection->name;
    }

    /** The library tells nobody another holder's token. */
    protected function getCurrentOwner(): string
    {
        return $this->isOwnedByCurrentProcess() ? $this->identity->identify($this->held) : '';
    }

    private function take(float $wait, bool $scoped): ?Held
    {
        $place = $this->connection->place();
        $client = $place->client;
        $name = $place->prefix . $this->name;
        $isDrawn = $this->identity->name === null && $place->packer === null;
        $token = $isDrawn ? null : $place->token($this->identity->identify($this->held));
        $renews = $this->wantsRenewal || ($scoped && $this->ttl <= 0 && $this->options->renews);
        $renewer = $renews ? $client : null;
        $fence = $this->wantsFence;
        $ttl = $this->ttlFor($this->ttl, $renewer);
        try {
            // The client is quickest when it is passed no option at all.
            $lock = $renews || $fence || $token !== null || $this->label !== null
                ? $client->acquire($name, $ttl, $wait, $renews, fence: $fence, token: $token, label: $this->label)
                : $client->acquire($name, $ttl, $wait);
        } catch (InvalidException $problem) {
            throw self::explained($problem, $this->ttl, $renewer);
        }
        if ($lock !== null) {
            if ($isDrawn) {
                $this->identity->follow($lock);
            }
            if (!$scoped) {
                $renews ? $lock->detachAtEnd() : $lock->detach();
            }
            $this->held = $lock;
            $this->renewer = $renewer;
        }
        return $lock;
    }

    private function run(Held $held, mixed $callback): mixed
    {
        if (!is_callable($callback)) {
            return true;
        }
        [$renewed, $failed] = [$this->renewer !== null, true];
        try {
            $result = $callback();
            $failed = false;
            return $result;
        } finally {
            try {
                // If this hold was lost, a later one through this object is another coroutine's.
                if ($renewed && $this->held !== $held) {
                    $held->release();
                }
                $this->release();
            } catch (LostException $loss) {
                if (!$failed) {
                    throw $loss;
                }
            }
        }
    }

    /**
     * Acts on the owner's hold, whichever process took it, and says whether there is one.
     *
     * @param callable(Held): mixed $action
     */
    private function with(callable $action): bool
    {
        $own = $this->held;
        try {
            if ($own !== null && $own->isHeld()) {
                $action($own);
                return true;
            }
        } catch (LostException) {
            // The owner may have taken it again elsewhere.
        }
        $owner = $this->identity->name ?? $own?->token();
        try {
            $action($this->adopt($owner));
            return true;
        } catch (LostException) {
            return false;
        }
    }

    /** @throws LostException|UnavailableException */
    private function adopt(#[\SensitiveParameter] ?string $owner): Held
    {
        if ($owner === null || $owner === '') {
            throw new LostException("the lock \"$this->name\" is not held; acquire or restore it first");
        }
        $place = $this->connection->place();
        $lock = $place->client->visit($place->prefix . $this->name, $place->token($owner));
        $lock->detach();
        return $lock;
    }

    private function extend(Held $lock, float $seconds, ?Client $renewer): void
    {
        $ttl = $this->ttlFor($seconds, $renewer);
        try {
            $lock->extend($ttl);
        } catch (InvalidException $problem) {
            throw self::explained($problem, $seconds, $renewer);
        }
    }

    /**
     * The ttl that stands for $seconds, where 0 is Laravel's "for ever".
     *
     * @param ?Client $renewer The client of a hold that is renewed.
     */
    private function ttlFor(float $seconds, ?Client $renewer): float
    {
        return match (true) {
            !($seconds <= 0) => $seconds,
            $renewer === null => self::LONGEST_TTL,
            default => $this->options->renewedTtl ?? RenewedTtl::of($renewer, StoreOptions::USUAL_TTL),
        };
    }

    /** The application never chose the longest ttl, so a refusal says where that came from. */
    private static function explained(InvalidException $problem, float $seconds, ?Client $renewer): InvalidException
    {
        return !($seconds <= 0) || $renewer !== null ? $problem : new InvalidException(
            "{$problem->getMessage()} (a Laravel lock that has no seconds and is not renewed asks for 366 days;"
                . ' give it seconds, as with `uniqueFor`, or a callback)',
            previous: $problem,
        );
    }
}
