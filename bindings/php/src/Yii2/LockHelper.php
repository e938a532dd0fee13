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
    use StaticInstanceTrait;

    /** @var object|array<string, mixed>|string The connection that gives the settings and takes other calls. */
    public object|array|string $redis = 'redis';
    /** Where the locks are, in place of $redis. */
    public ?string $url = null;

    private ?Client $client = null;

    /** Milliseconds since 1970. */
    public function getMicroTime(): int
    {
        return (int) (microtime(true) * 1000);
    }

    /** $prefix, then 128 random bits. */
    public function getToken(string|int|null $prefix = ''): string
    {
        return (string) $prefix . bin2hex(random_bytes(16));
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
            $lock = $this->client()->acquire((string) $key, Millis::seconds('ttl', $ttl), token: (string) $token);
        } catch (UnavailableException $outage) {
            throw new DbException($outage->getMessage(), previous: $outage);
        }
        $lock?->detach();
        return $lock !== null;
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
        try {
            $this->client()->adopt((string) $key, (string) $token)->release();
            return true;
        } catch (LostException) {
            return false;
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

    /**
     * A queued job may refer to this helper.
     *
     * @return list<array-key>
     */
    public function __sleep()
    {
        $properties = array_keys(get_mangled_object_vars($this));
        return array_values(array_diff($properties, ["\0" . self::class . "\0client"]));
    }

    private function connection(): object
    {
        return $this->redis = ConnectionUrl::component($this->redis);
    }

    private function client(): Client
    {
        return $this->client ??= new Client($this->url ?? ConnectionUrl::of($this->connection()));
    }
}
