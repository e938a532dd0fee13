<?php

declare(strict_types=1);

namespace Redlock\Symfony;

use Redlock\Client;
use Redlock\InvalidException;
use Redlock\Lock;
use Redlock\UnavailableException;
use Symfony\Component\Semaphore\Exception\InvalidArgumentException;
use Symfony\Component\Semaphore\Exception\RuntimeException;
use Symfony\Component\Semaphore\Exception\SemaphoreAcquiringException;
use Symfony\Component\Semaphore\Exception\SemaphoreExpiredException;
use Symfony\Component\Semaphore\Key;
use Symfony\Component\Semaphore\PersistingStoreInterface;

/** Replaces symfony/semaphore's RedisStore. The two do not count each other's holders. */
final class SemaphoreStore implements PersistingStoreInterface
{
    /** Symfony's tests of any store expect the words of its RedisStore. */
    private const NOT_HELD = 'the script returns a positive number. That is, the key holds no permit';

    private readonly Holdings $holdings;

    /** @param bool $renew Renews permits for as long as their key, and the request, last. */
    public function __construct(Client $client, bool $renew = false)
    {
        $this->holdings = new Holdings($client, $renew);
    }

    public function save(Key $key, float $ttlInSecond): void
    {
        if ($this->extend($key, $ttlInSecond)) {
            return;
        }
        $lock = self::translated(fn (): ?Lock => $this->holdings->client->acquire(
            Holdings::name($key),
            $ttlInSecond,
            renew: $this->holdings->renews($key),
            limit: $key->getLimit(),
            permits: $key->getWeight(),
            flexibleLimit: true,
        )) ?? throw new SemaphoreAcquiringException($key, 'too few permits are free');
        $this->holdings->put($key, $lock);
    }

    public function putOffExpiration(Key $key, float $ttlInSecond): void
    {
        if (!$this->extend($key, $ttlInSecond)) {
            throw new SemaphoreExpiredException($key, self::NOT_HELD);
        }
    }

    public function exists(Key $key): bool
    {
        $check = static fn (Lock $lock) => $lock->check();
        return self::translated(fn (): bool => $this->holdings->with($key, $check) !== null);
    }

    public function delete(Key $key): void
    {
        self::translated(fn () => $this->holdings->release($key));
    }

    private function extend(Key $key, float $ttl): bool
    {
        $extend = static fn (Lock $lock) => $lock->extend($ttl);
        return self::translated(fn (): bool => $this->holdings->with($key, $extend) !== null);
    }

    /**
     * @template T
     * @param callable(): T $request
     * @return T
     */
    private static function translated(callable $request): mixed
    {
        try {
            return $request();
        } catch (UnavailableException $outage) {
            throw new RuntimeException($outage->getMessage(), previous: $outage);
        } catch (InvalidException $problem) {
            throw new InvalidArgumentException($problem->getMessage(), previous: $problem);
        }
    }
}
