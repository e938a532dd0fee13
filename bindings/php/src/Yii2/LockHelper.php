<?php

declare(strict_types=1);

namespace Redlock\Yii2;

use Redlock\Client;
use Redlock\Internal\Millis;
use Redlock\LostException;
use Redlock\UnavailableException;
use yii\base\BaseObject;
use yii\base\StaticInstanceInterface;
use yii\base\StaticInstanceTrait;
use yii\db\Exception as DbException;

/**
 * Replaces the singleton SET NX helper of many Yii applications; get it with instance().
 * Its locks stay until they are unlocked or expire, whatever becomes of the request.
 */
class LockHelper extends BaseObject implements StaticInstanceInterface
{
    use Connects;
    use StaticInstanceTrait;

    /** Many locks are left to expire, so a worker cannot remember them all. */
    private const REMEMBERED = 1000;

    /** @var object|array<string, mixed>|string The connection that gives the settings and takes other calls. */
    public object|array|string $redis = 'redis';

    /** @var array<string, array<string, Client>> Where each of the latest locks was taken, by a digest of the URL. */
    private array $places = [];

    /** @return void */
    public function init()
    {
        parent::init();
        // instance() takes no settings, so they may be yet to come.
        if ($this->url !== null || $this->redis !== 'redis') {
            self::checkSettings(fn (): Client => $this->client(mayAsk: false));
        }
    }

    /** Milliseconds since 1970. */
    public function getMicroTime(): int
    {
        return (int) (microtime(true) * 1000);
    }

    /** $prefix, then 128 random bits. */
    public function getToken(string|int|null $prefix = ''): string
    {
        $random = random_bytes(16);
        return (string) $prefix . bin2hex($random);
    }

    /**
     * Stores $token at exactly $key for $ttl seconds. False if the key is empty or held.
     *
     * @param int|float|numeric-string $ttl
     * @throws DbException If Redis is unavailable.
     */
    public function setLock(
        string|int|false|null $key,
        #[\SensitiveParameter] string|int|float $token,
        int|float|string $ttl = 10,
    ): bool {
        if ((string) $key === '') {
            return false;
        }
        try {
            $client = $this->client();
            $lock = $client->acquire((string) $key, Millis::seconds('ttl', $ttl), token: (string) $token);
        } catch (UnavailableException $outage) {
            throw new DbException($outage->getMessage(), previous: $outage);
        }
        if ($lock === null) {
            return false;
        }
        $lock->detach();
        if (count($this->places) >= 2 * self::REMEMBERED) {
            $this->places = array_slice($this->places, self::REMEMBERED, preserve_keys: true);
        }
        $this->places[md5("$key\0$token")][self::placeOf($client)] = $client;
        return true;
    }

    /**
     * Frees $key if it holds exactly $token, whichever process set it.
     *
     * @throws DbException If Redis is unavailable.
     */
    public function unLock(
        string|int|false|null $key,
        #[\SensitiveParameter] string|int|float|false|null $token,
    ): bool {
        if ((string) $key === '' || (string) $token === '') {
            return false;
        }
        $id = md5("$key\0$token");
        try {
            $now = $this->client();
            $places = $this->places[$id] ?? [];
            // Tenants may use the same key and token, so one that was set here leaves the others' alone.
            $then = isset($places[self::placeOf($now)]) ? null : array_pop($places);
            return ($then !== null && $this->releaseAt($then, (string) $key, (string) $token))
                || $this->releaseAt($now, (string) $key, (string) $token);
        } catch (UnavailableException $outage) {
            throw new DbException($outage->getMessage(), previous: $outage);
        }
    }

    /**
     * Passes any other call on to the redis component.
     *
     * @param string $name
     * @param array<mixed> $params
     */
    public function __call($name, $params): mixed
    {
        return $this->connection()->$name(...$params);
    }

    private function releaseAt(Client $client, string $key, #[\SensitiveParameter] string $token): bool
    {
        try {
            $client->adopt($key, $token)->release();
            $released = true;
        } catch (LostException) {
            $released = false;
        }
        $id = md5("$key\0$token");
        unset($this->places[$id][self::placeOf($client)]);
        if (empty($this->places[$id])) {
            unset($this->places[$id]);
        }
        return $released;
    }

    private static function placeOf(Client $client): string
    {
        return md5($client->url());
    }

    private function connection(): object
    {
        return $this->redis = ConnectionUrl::component($this->redis);
    }
}
