<?php

declare(strict_types=1);

namespace Redlock\Yii3;

use Redlock\Client;
use Redlock\Lock;
use Redlock\LostException;
use Redlock\UnavailableException;
use Yiisoft\Mutex\Exception\MutexReleaseException;
use Yiisoft\Mutex\MutexInterface;

/** A yiisoft/mutex mutex on the same key as that of yiisoft/mutex-redis. */
final class Mutex implements MutexInterface
{
    private ?Lock $lock = null;

    /** The last four arguments are those of Client::acquire. */
    public function __construct(
        private readonly string $name,
        private readonly Client $client,
        private readonly float $ttl = 30.0,
        private readonly bool $renew = false,
        private readonly ?float $maxHold = null,
        private readonly bool $fence = false,
    ) {
    }

    /** Code written for Yii's drivers relies on this release. */
    public function __destruct()
    {
        try {
            $this->lock?->releaseUnlessDetached();
        } catch (LostException | UnavailableException) {
            // Nobody is left to tell, and the library retries a release that fails.
        }
    }

    /** @throws UnavailableException */
    public function acquire(int $timeout = 0): bool
    {
        $key = md5('Yiisoft\Mutex\Redis\RedisMutex' . $this->name);
        $lock = $this->client->acquire($key, $this->ttl, max($timeout, 0), $this->renew, $this->maxHold, $this->fence);
        $this->lock = $lock ?? $this->lock;
        return $lock !== null;
    }

    /** @throws MutexReleaseException If the lock did not last until now, or Redis is unavailable. */
    public function release(): void
    {
        [$lock, $this->lock] = [$this->lock, null];
        try {
            $lock?->release();
        } catch (LostException | UnavailableException $failure) {
            $message = "Unable to release the \"{$this->name}\" mutex: {$failure->getMessage()}";
            throw new MutexReleaseException($message, previous: $failure);
        }
    }

    /** The lock behind this mutex, or null if it is not held. */
    public function getLock(): ?Lock
    {
        return $this->lock !== null && $this->lock->isHeld() ? $this->lock : null;
    }
}
