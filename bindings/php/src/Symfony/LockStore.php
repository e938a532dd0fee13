<?php

declare(strict_types=1);

namespace Redlock\Symfony;

use Redlock\Client;
use Redlock\Internal\RenewedTtl;
use Redlock\InvalidException;
use Redlock\Lock;
use Redlock\LostException;
use Redlock\UnavailableException;
use Symfony\Component\Lock\BlockingSharedLockStoreInterface;
use Symfony\Component\Lock\BlockingStoreInterface;
use Symfony\Component\Lock\Exception\InvalidArgumentException;
use Symfony\Component\Lock\Exception\InvalidTtlException;
use Symfony\Component\Lock\Exception\LockConflictedException;
use Symfony\Component\Lock\Exception\LockExpiredException;
use Symfony\Component\Lock\Exception\LockStorageException;
use Symfony\Component\Lock\Key;

/** Replaces symfony/lock's RedisStore, on the same keys. */
final class LockStore implements BlockingStoreInterface, BlockingSharedLockStoreInterface
{
    private const SHORTEST_TTL = 0.01;
    /** An acquire with less might end after its lock has, so a shorter ttl is set afterwards. */
    private const SHORTEST_FIRST_TTL = 1.0;
    /** What LockFactory gives a lock whose user chose no ttl. */
    private const DEFAULT_TTL = 300.0;
    private const FENCE = 'redlock.fence';
    private const LABEL = 'redlock.label';

    private readonly Holdings $holdings;
    /** Stands for the default in renewed locks whose users cannot choose a ttl. */
    private float $defaultTtl = self::DEFAULT_TTL;

    /**
     * @param float $initialTtl The ttl of a lock that has none of its own.
     * @param bool $renew Renews each lock for as long as its key, and the request, last.
     * @param bool $mixed Leaves turns for hosts that still use RedisStore.
     * @throws InvalidTtlException
     */
    public function __construct(
        Client $client,
        private readonly float $initialTtl = 300.0,
        bool $renew = false,
        bool $mixed = false,
    ) {
        $this->holdings = new Holdings($client->mixed($mixed), $renew);
        try {
            $client->validate($initialTtl);
        } catch (InvalidException $problem) {
            throw new InvalidTtlException($problem->getMessage(), previous: $problem);
        }
    }

    /**
     * A key for LockFactory::createLockFromKey(), with options of Client::acquire().
     *
     * @param bool $renew Renews this lock, even if the store does not renew others.
     */
    public function createKey(string $resource, bool $renew = false, bool $fence = false, ?string $label = null): Key
    {
        $key = new Key($resource);
        $options = [Holdings::RENEW => $renew, self::FENCE => $fence, self::LABEL => $label ?? false];
        foreach ($options as $name => $value) {
            if ($value !== false) {
                $key->setState($name, $value);
            }
        }
        return $key;
    }

    /**
     * The library's own lock behind a key. It asks Redis only for a key that was unserialized.
     *
     * @throws LostException If the key does not hold it.
     * @throws UnavailableException
     */
    public function held(Key $key): Lock
    {
        return $this->holdings->held($key);
    }

    public function save(Key $key): void
    {
        $this->take($key, false, 0.0);
    }

    public function waitAndSave(Key $key): void
    {
        $this->take($key, false, INF);
    }

    public function saveRead(Key $key): void
    {
        $this->take($key, true, 0.0);
    }

    public function waitAndSaveRead(Key $key): void
    {
        $this->take($key, true, INF);
    }

    public function putOffExpiration(Key $key, float $ttl): void
    {
        $ttl = $ttl === self::DEFAULT_TTL ? $this->defaultTtl : $ttl;
        $own = $this->holdings->own($key);
        if ($own !== null && $own->wasJustGiven($ttl) && ($left = $own->lock->remaining()) > 0.9 * $ttl) {
            $this->limitLifetime($key, $left);
            return;
        }
        $this->limitLifetime($key, $ttl);
        $held = $this->with($key, fn (Lock $lock) => $this->extend($key, $lock, $ttl));
        $this->refuseExpired($key);
        if (!$held) {
            throw new LockConflictedException("The key does not hold the \"$key\" lock.");
        }
    }

    public function exists(Key $key): bool
    {
        return Holdings::mayHold($key) && $this->with($key, static fn (Lock $lock) => $lock->check());
    }

    public function delete(Key $key): void
    {
        try {
            $this->holdings->release($key);
        } catch (UnavailableException | InvalidException $failure) {
            throw self::translated($failure);
        }
    }

    /** @internal For LockableTrait, whose locks last as long as their command. */
    public function renewing(): self
    {
        $store = new self($this->holdings->client, $this->initialTtl, renew: true);
        $store->defaultTtl = RenewedTtl::of($this->holdings->client, self::DEFAULT_TTL);
        return $store;
    }

    /** @internal */
    public function client(): Client
    {
        return $this->holdings->client;
    }

    private function take(Key $key, bool $shared, float $wait): void
    {
        $own = Caller::ttl($key);
        $ttl = $own === null ? $this->initialTtl : max($own, self::SHORTEST_FIRST_TTL);
        $ttl = $ttl === self::DEFAULT_TTL ? $this->defaultTtl : $ttl;
        try {
            $holding = Holdings::mayHold($key) ? $this->change($key, $shared, $ttl, $wait) : null;
            $holding ??= $this->acquire($key, $shared, $ttl, $wait);
        } catch (UnavailableException | InvalidException $failure) {
            throw self::translated($failure);
        }
        $repeated = $own === null ? null : $ttl;
        $holding->given($repeated);
        $this->limitLifetime($key, $holding->lock->remaining());
        $this->refuseExpired($key);
    }

    /** Gives the key's lock this mode and ttl, if it has one. */
    private function change(Key $key, bool $shared, float $ttl, float $wait): ?Holding
    {
        return $this->holdings->with($key, static function (Lock $lock) use ($key, $shared, $wait, $ttl): void {
            if ($shared) {
                $lock->downgrade();
            } elseif (!$lock->upgrade($wait)) {
                throw self::busy($key);
            }
            $lock->extend($ttl);
        });
    }

    private function acquire(Key $key, bool $shared, float $ttl, float $wait): Holding
    {
        $renew = $this->holdings->renews($key);
        $fence = $key->hasState(self::FENCE);
        $label = $key->hasState(self::LABEL) ? (string) $key->getState(self::LABEL) : null;
        // The client is quickest when it is passed no option at all.
        $lock = $renew || $fence || $shared || $label !== null
            ? $this->holdings->client->acquire((string) $key, $ttl, $wait, $renew, null, $fence, $shared, label: $label)
            : $this->holdings->client->acquire((string) $key, $ttl, $wait);
        if ($lock === null) {
            throw self::busy($key);
        }
        // Coroutines that read with one key at once have one share between them, as in RedisStore.
        $earlier = $shared ? $this->holdings->own($key) : null;
        if ($earlier !== null && $earlier->lock->isHeld()) {
            $lock->settle();
            return $earlier;
        }
        return $this->holdings->put($key, $lock);
    }

    /** @param callable(Lock): mixed $action */
    private function with(Key $key, callable $action): bool
    {
        try {
            return $this->holdings->with($key, $action) !== null;
        } catch (UnavailableException | InvalidException $failure) {
            throw self::translated($failure);
        }
    }

    private function extend(Key $key, Lock $lock, float $ttl): void
    {
        $ttl = max($ttl, self::SHORTEST_TTL);
        $lock->extend($ttl);
        $this->limitLifetime($key, $lock->remaining());
    }

    /** A renewed lock has no end that the key could know. */
    private function limitLifetime(Key $key, float $seconds): void
    {
        if (!$this->holdings->renews($key)) {
            $key->reduceLifetime($seconds);
        }
    }

    private function refuseExpired(Key $key): void
    {
        if ($key->isExpired()) {
            $this->delete($key);
            throw new LockExpiredException("The \"$key\" lock expired while it was being stored.");
        }
    }

    private static function busy(Key $key): LockConflictedException
    {
        return new LockConflictedException("The \"$key\" lock is held.");
    }

    private static function translated(UnavailableException|InvalidException $failure): \Exception
    {
        return $failure instanceof UnavailableException
            ? new LockStorageException($failure->getMessage(), previous: $failure)
            : new InvalidArgumentException($failure->getMessage(), previous: $failure);
    }
}
