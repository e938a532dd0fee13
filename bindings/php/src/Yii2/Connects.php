<?php

declare(strict_types=1);

namespace Redlock\Yii2;

use Redlock\Client;
use Redlock\Internal\LiveConnection;
use Redlock\Internal\Url;
use Redlock\InvalidException;
use yii\base\InvalidConfigException;

/**
 * What the mutex and the helper share.
 *
 * @internal
 */
trait Connects
{
    /** Where Redis is, in place of $redis. */
    public ?string $url = null;
    /** Leaves turns for hosts that still poll with SET NX. */
    public bool $mixed = false;

    private ?LiveConnection $live = null;

    /**
     * A queued job may refer to this object. Its copy has the settings, and holds no lock.
     *
     * @return list<array-key>
     */
    public function __sleep()
    {
        $values = get_mangled_object_vars($this);
        $properties = array_keys($values);
        $private = "\0" . self::class . "\0";
        return [...array_filter($properties, static fn ($name) => !str_starts_with("$name", $private))];
    }

    /** The object that the property `redis` stands for. */
    abstract private function connection(): object;

    /**
     * For the settings as they are now, since any may have changed.
     *
     * @param bool $mayAsk Whether Redis may be asked which database the connection has selected.
     */
    private function client(bool $mayAsk = true): Client
    {
        $live = $this->live ??= new LiveConnection();
        [$redis, $mixed] = [$this->url ?? $this->connection(), $this->mixed];
        if (is_string($redis)) {
            return $live->client([$mixed, $redis], static fn (): string => Url::mixed($redis, $mixed));
        }
        $selected = $mayAsk ? ConnectionUrl::selected($redis) : null;
        $url = static fn (): string => Url::mixed(ConnectionUrl::of($redis, $selected), $mixed);
        return $live->client([$mixed, $redis, $selected, get_mangled_object_vars($redis)], $url);
    }

    /** @param callable(): mixed $check */
    private static function checkSettings(callable $check): void
    {
        try {
            $check();
        } catch (InvalidException $problem) {
            throw new InvalidConfigException(static::class . ": {$problem->getMessage()}", previous: $problem);
        }
    }
}
