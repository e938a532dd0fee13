<?php

declare(strict_types=1);

namespace Redlock\Yii2;

use Redlock\Internal\Millis;
use Redlock\Lock;
use Redlock\LostException;
use Redlock\UnavailableException;
use Yii;
use yii\db\Exception as DbException;

/**
 * Replaces yii\redis\Mutex, with the same properties, defaults and keys.
 *
 * What that class declares without types has none here, so that its subclasses still compile.
 */
class Mutex extends \yii\mutex\Mutex
{
    use Connects;

    /** @var int|float|numeric-string The ttl, in seconds. */
    public $expire = 30;
    /** @var ?string By default, five hex digits made from the application's id. */
    public $keyPrefix;
    /** @var object|array<string, mixed>|string The connection whose settings are used, unless $url is set. */
    public $redis = 'redis';
    /** @var int Has no effect: waiters are woken, and do not poll. */
    public $retryDelay = 50;

    /** Renews each lock until it is released or the request ends. */
    public bool $renew = false;
    /** Renews each lock for at most this many seconds, which must be at least $expire. */
    public ?float $maxHold = null;
    /** Gives each lock a fence. */
    public bool $fence = false;

    /** The parent's list of names would not notice a loss, nor tell coroutines apart. */
    private ?HeldLocks $locks = null;

    /** @return void */
    public function init()
    {
        parent::init();
        $hash = md5((string) Yii::$app?->id);
        $this->keyPrefix ??= substr($hash, 0, 5);
        self::checkSettings(function (): void {
            $ttl = Millis::seconds('expire', $this->expire);
            $this->client(mayAsk: false)->validate($ttl, $this->maxHold);
        });
    }

    /**
     * @param mixed $name
     * @param int|float $timeout Seconds to wait.
     * @return bool False at once if this component already holds the name.
     * @throws DbException If Redis is unavailable.
     */
    public function acquire($name, $timeout = 0)
    {
        return !$this->isAcquired($name) && $this->acquireLock($name, $timeout);
    }

    /**
     * @param mixed $name
     * @return bool False if this component did not hold the name until now.
     * @throws DbException If Redis is unavailable.
     */
    public function release($name)
    {
        return $this->releaseLock($name);
    }

    /**
     * @param mixed $name
     * @return bool
     */
    public function isAcquired($name)
    {
        return $this->getLock($name) !== null;
    }

    /** A copy has the same locks, in a list of its own. */
    public function __clone()
    {
        parent::__clone();
        $this->locks = $this->locks === null ? null : clone $this->locks;
    }

    /** The lock behind a name, or null if this component does not hold it. */
    public function getLock(mixed $name): ?Lock
    {
        $lock = $this->locks?->find($name);
        return $lock !== null && $lock->isHeld() ? $lock : null;
    }

    /**
     * @param mixed $name
     * @param int|float $timeout
     * @return bool
     */
    protected function acquireLock($name, $timeout = 0)
    {
        $key = $this->calculateKey($name);
        $ttl = Millis::seconds('expire', $this->expire);
        $wait = max(Millis::seconds('timeout', $timeout), 0.0);
        try {
            $lock = $this->client()->acquire($key, $ttl, $wait, $this->renew, $this->maxHold, $this->fence);
        } catch (UnavailableException $outage) {
            throw new DbException($outage->getMessage(), previous: $outage);
        }
        if ($lock === null) {
            return false;
        }
        if (!$this->autoRelease) {
            $lock->detachAtEnd();
        }
        // Loading the class may let another coroutine make the list first.
        $locks = $this->locks ?? new HeldLocks();
        ($this->locks ??= $locks)->add($name, $lock);
        return true;
    }

    /**
     * @param mixed $name
     * @return bool
     */
    protected function releaseLock($name)
    {
        $lock = $this->locks?->find($name);
        if ($lock === null) {
            return false;
        }
        $held = $lock->isHeld();
        try {
            $lock->release();
        } catch (LostException) {
            $held = false;
        } catch (UnavailableException $outage) {
            throw new DbException($outage->getMessage(), previous: $outage);
        }
        $this->locks?->remove($name, $lock);
        return $held;
    }

    /**
     * @param mixed $name
     * @return string
     */
    protected function calculateKey($name)
    {
        $identity = ['yii\redis\Mutex', $name];
        // JSON has no form for a name that is not UTF-8.
        $json = json_encode($identity);
        $encoded = $json === false ? serialize($identity) : $json;
        return (string) $this->keyPrefix . md5($encoded);
    }

    private function connection(): object
    {
        return $this->redis = ConnectionUrl::component($this->redis);
    }
}
