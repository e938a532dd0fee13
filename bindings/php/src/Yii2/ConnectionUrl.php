<?php

declare(strict_types=1);

namespace Redlock\Yii2;

use Redlock\Internal\LiveConnection;
use Redlock\Internal\Url;
use Redlock\UnavailableException;
use yii\base\Component;
use yii\base\Event;
use yii\base\InvalidConfigException;
use yii\db\Exception;
use yii\di\Instance;
use yii\redis\Connection;

/**
 * Turns the settings of a yii2-redis connection into a URL.
 *
 * @internal
 */
final class ConnectionUrl
{
    /** A subclass that overrides one of these may reach another server than its properties name, or other keys. */
    private const ROUTING_METHODS = [
        'open',
        'initConnection',
        'getConnectionString',
        'getSocket',
        'executeCommand',
        '__call',
    ];

    /**
     * @param object|array<string, mixed>|string $redis A component, its configuration or its id.
     * @throws InvalidConfigException
     */
    public static function component(#[\SensitiveParameter] object|array|string $redis): object
    {
        return Instance::ensure(is_array($redis) ? $redis + ['class' => Connection::class] : $redis);
    }

    /**
     * The database that the connection has selected, if it is open and Redis tells.
     *
     * @throws Exception|UnavailableException
     */
    public static function selected(#[\SensitiveParameter] object $redis): ?int
    {
        if (!$redis instanceof Connection || !is_resource($socket = $redis->getSocket())) {
            return null;
        }
        return LiveConnection::database($redis, $socket, static function () use ($redis): string {
            try {
                /** @var string */
                return $redis->executeCommand('CLIENT', ['INFO']);
            } catch (Exception $failure) {
                // Yii has no other way to give an error reply.
                return explode('Redis error: ', $failure->getMessage(), 2)[1] ?? throw $failure;
            }
        });
    }

    /**
     * @param ?int $selected A database in place of the configured one.
     * @throws InvalidConfigException For a setting that cannot be carried over.
     */
    public static function of(#[\SensitiveParameter] object $redis, ?int $selected = null): string
    {
        if (!$redis instanceof Connection) {
            throw self::refusal('class ' . $redis::class);
        }
        self::refuseCustomCode($redis);
        // Older releases of yii2-redis lack `scheme` and `username`.
        $settings = get_object_vars($redis);
        $socket = (string) $redis->unixSocket;
        $scheme = $socket === '' ? strtolower((string) ($settings['scheme'] ?? 'tcp')) : 'tcp';
        if (!in_array($scheme, ['tcp', 'tls', 'ssl'], true)) {
            throw self::refusal('scheme');
        }
        $tls = (bool) $redis->useSSL || $scheme !== 'tcp';
        if ($tls && $socket !== '') {
            throw self::refusal('useSSL with unixSocket');
        }

        $query = self::contextOptions($redis->contextOptions, $tls);
        $query['db'] = (string) ($selected ?? $redis->database) ?: '';
        if ((string) $redis->password !== '') {
            $query += ['username' => (string) ($settings['username'] ?? ''), 'password' => (string) $redis->password];
        }
        $query['timeout'] = Url::timeout((float) $redis->connectionTimeout, (float) $redis->dataTimeout);
        $address = ($tls ? 'rediss' : 'redis') . "://{$redis->hostname}:{$redis->port}";
        return Url::of($socket === '' ? $address : Url::socket($socket), $query);
    }

    private static function refuseCustomCode(#[\SensitiveParameter] Connection $redis): void
    {
        if (self::hasAfterOpenHandler($redis)) {
            throw self::refusal('afterOpen handler');
        }
        foreach ($redis::class === Connection::class ? [] : self::ROUTING_METHODS as $method) {
            if ((new \ReflectionMethod($redis, $method))->class !== Connection::class) {
                throw self::refusal('method ' . $redis::class . "::$method()");
            }
        }
    }

    /** yii2-debug listens to every event, and Yii's public API cannot tell that from a handler of this one. */
    private static function hasAfterOpenHandler(#[\SensitiveParameter] Connection $redis): bool
    {
        $name = Connection::EVENT_AFTER_OPEN;
        if (!$redis->hasEventHandlers($name)) {
            return false;
        }
        /** @var array<string, array<mixed>> $own */
        $own = (new \ReflectionProperty(Component::class, '_events'))->getValue($redis);
        /** @var array<string, array<class-string, array<mixed>>> $byClass */
        $byClass = (new \ReflectionProperty(Event::class, '_events'))->getValue();
        foreach ($byClass[$name] ?? [] as $class => $handlers) {
            if ($handlers !== [] && $redis instanceof $class) {
                return true;
            }
        }
        return ($own[$name] ?? []) !== [];
    }

    /**
     * @param array<mixed> $groups
     * @return array<string, string>
     */
    private static function contextOptions(#[\SensitiveParameter] array $groups, bool $tls): array
    {
        foreach (array_diff_key($groups, ['ssl' => true]) as $group => $options) {
            foreach ((array) $options as $name => $value) {
                if ([$group, $name, (bool) $value] !== ['socket', 'tcp_nodelay', true]) {
                    throw self::refusal("contextOptions['$group']['$name']");
                }
            }
        }
        $refusal = static fn (string $name): InvalidConfigException => self::refusal("contextOptions['ssl']['$name']");
        // PHP too ignores these without TLS.
        return $tls ? Url::tls((array) ($groups['ssl'] ?? []), $refusal) : [];
    }

    private static function refusal(string $setting): InvalidConfigException
    {
        return new InvalidConfigException(
            "Redlock cannot carry over the redis component's $setting; give Redlock a `url` of its own",
        );
    }
}
