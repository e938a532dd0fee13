<?php

declare(strict_types=1);

namespace Redlock\Laravel;

use Illuminate\Foundation\Application;
use Illuminate\Redis\Connectors\PhpRedisConnector;
use Illuminate\Support\ConfigurationUrlParser;
use InvalidArgumentException;

/**
 * What the configuration says of one Redis connection: all that is known of it before it is opened,
 * and afterwards what it does not tell, such as its options of TLS.
 *
 * @internal
 */
final class ConnectionSettings
{
    /** What these do to a phpredis connection is known without opening it. */
    private const FORESEEN = [
        'host', 'port', 'path', 'scheme', 'database', 'username', 'password', 'prefix', 'context', 'timeout',
        'read_timeout', 'read_write_timeout', 'cluster', 'options', 'parameters', 'name', 'persistent',
        'persistent_id', 'retry_interval', 'max_retries', 'command_retries', 'scan', 'failover', 'backoff_algorithm',
        'backoff_base', 'backoff_cap', 'tcp_keepalive', 'tcp_nodelay', 'compression_level', 'pack_ignore_numbers',
    ];

    /**
     * @param array<array-key, mixed> $values For ConnectionUrl.
     * @param ?string $prefix The prefix of its keys, or null if only the connection can tell what it does.
     */
    private function __construct(
        #[\SensitiveParameter] public readonly array $values,
        public readonly ?string $prefix,
    ) {
    }

    /**
     * @param array<array-key, mixed> $config The manager's copy of `database.redis`.
     * @throws InvalidArgumentException
     */
    public static function of(string $client, #[\SensitiveParameter] array $config, string $name): self
    {
        $options = (array) ($config['options'] ?? []);
        if (isset($config[$name])) {
            $server = self::parse($config[$name]);
            $options = (array) ($server['options'] ?? []) + $options;
            return $client === 'predis'
                ? new self(array_intersect_key($server, ['prefix' => true]) + $options, null)
                : self::ofServer($server, $options);
        }
        $clusters = (array) ($config['clusters'] ?? []);
        $nodes = (array) ($clusters[$name] ?? []);
        $options = (array) ($nodes['options'] ?? []) + (array) ($clusters['options'] ?? []) + $options;
        $nodes = array_map(self::parse(...), array_values(array_diff_key($nodes, ['options' => true])));
        if ($nodes === []) {
            throw new InvalidArgumentException("Redis connection [$name] not configured.");
        }
        if ($client === 'predis') {
            return new self(['nodes' => $nodes] + $nodes[0] + (array) ($options['parameters'] ?? []) + $options, null);
        }
        // phpredis ignores a node's other settings.
        $own = ['nodes' => $nodes, 'scheme' => $nodes[0]['scheme'] ?? null, 'tls' => isset($options['context'])];
        return self::ofPhpRedis($options, $own);
    }

    /**
     * A login in any of the forms that phpredis has.
     *
     * @return array{username: mixed, password: mixed}
     */
    public static function login(#[\SensitiveParameter] mixed $auth): array
    {
        $auth = (array) $auth;
        $password = $auth['pass'] ?? $auth[1] ?? $auth[0] ?? null;
        return ['username' => $auth['user'] ?? (count($auth) > 1 ? $auth[0] ?? null : null), 'password' => $password];
    }

    /** @return array<string, mixed> */
    public function __debugInfo(): array
    {
        return [];
    }

    /**
     * @param array<array-key, mixed> $server
     * @param array<array-key, mixed> $options
     */
    private static function ofServer(#[\SensitiveParameter] array $server, #[\SensitiveParameter] array $options): self
    {
        $settings = $options + $server;
        // Before these releases, the common prefix won over a connection's own, and a username was ignored.
        if (isset($server['prefix']) && version_compare(Application::VERSION, '9.12') >= 0) {
            $settings['prefix'] = $server['prefix'];
        }
        if (version_compare(Application::VERSION, '9.6') < 0) {
            unset($settings['username']);
        }
        // phpredis uses TLS whenever it has a `stream` context, and newer connectors make one of any context.
        $context = $settings['context'] ?? null;
        $makesOne = method_exists(PhpRedisConnector::class, 'normalizeContext');
        $tls = is_array($context) && ($makesOne || is_array($context['stream'] ?? null));
        return self::ofPhpRedis($settings, ['tls' => $tls, 'database' => (int) ($settings['database'] ?? 0)]);
    }

    /**
     * @param array<array-key, mixed> $settings
     * @param array<string, mixed> $own Those of a server, or of a Cluster.
     */
    private static function ofPhpRedis(#[\SensitiveParameter] array $settings, #[\SensitiveParameter] array $own): self
    {
        $context = (array) ($settings['context'] ?? []);
        $own['ssl'] = $context['stream'] ?? $context['ssl'] ?? array_diff_key($context, ['auth' => true]);
        // Laravel takes "0" for none, here and in the prefix.
        $password = $settings['password'] ?? null;
        $auth = match (true) {
            !(bool) $password => $context['auth'] ?? null,
            is_array($password) => $password,
            default => [$settings['username'] ?? null, $password],
        };
        $prefix = (string) (($settings['prefix'] ?? '') ?: '');
        $foreseen = array_diff(array_keys(array_filter($settings)), self::FORESEEN) === [];
        return new self($own + self::login($auth) + $settings, $foreseen ? $prefix : null);
    }

    /** @return array<array-key, mixed> */
    private static function parse(#[\SensitiveParameter] mixed $server): array
    {
        $parsed = (new ConfigurationUrlParser())->parseConfiguration(is_string($server) ? $server : (array) $server);
        $scheme = strtolower((string) ($parsed['driver'] ?? ''));
        unset($parsed['driver']);
        return in_array($scheme, ['tcp', 'tls'], true) ? ['scheme' => $scheme] + $parsed : $parsed;
    }
}
