<?php

declare(strict_types=1);

namespace Redlock\Laravel;

use InvalidArgumentException;
use Redlock\Internal\Url;

/**
 * Turns the settings of a phpredis or Predis connection into a URL, which has no key prefix.
 *
 * @internal
 */
final class ConnectionUrl
{
    private const TLS_SCHEMES = ['tls', 'ssl', 'rediss'];

    /**
     * @param array<array-key, mixed> $settings As Laravel names them. `nodes` makes it a Cluster, `ssl` has the
     *     options of TLS, and `tls` turns that on where the address names no scheme.
     * @throws InvalidArgumentException For a setting that cannot be carried over.
     */
    public static function of(#[\SensitiveParameter] array $settings): string
    {
        $text = static fn (string $name): string => is_array($settings[$name] ?? null)
            ? throw self::refusal($name)
            : (string) ($settings[$name] ?? '');
        $nodes = array_map(static fn (mixed $node): array => (array) $node, (array) ($settings['nodes'] ?? []));
        $host = (string) (($nodes[0] ?? $settings)['host'] ?? '');
        $scheme = strtolower($text('scheme') ?: (string) strstr($host, '://', true));
        $socket = $scheme === 'unix' || str_starts_with($host, '/');
        if (!$socket && !in_array($scheme, ['', 'tcp', 'redis', ...self::TLS_SCHEMES], true)) {
            throw self::refusal('scheme');
        }
        $implied = $scheme === '' && ($settings['tls'] ?? false) === true;
        $tls = !$socket && ($implied || in_array($scheme, self::TLS_SCHEMES, true));

        $refusal = static fn (string $name): InvalidArgumentException => self::refusal("TLS option $name");
        $options = $tls ? Url::tls((array) ($settings['ssl'] ?? []), $refusal) : [];
        if ($text('password') !== '') {
            $options += ['username' => $text('username'), 'password' => $text('password')];
        }
        $reading = max((float) $text('read_timeout'), (float) $text('read_write_timeout'));
        $options['timeout'] = Url::timeout((float) $text('timeout'), $reading);
        // A Cluster has only database 0.
        $options['db'] = $nodes === [] ? ($text('database') ?: '') : '';
        $base = ($tls ? 'rediss' : 'redis') . ($nodes === [] ? '' : '+cluster');
        return Url::of(
            $socket
                ? Url::socket($text('path') ?: self::bare($host))
                : "$base://" . implode(',', array_map(self::address(...), $nodes ?: [$settings])),
            $options,
        );
    }

    public static function refusal(string $setting): InvalidArgumentException
    {
        return new InvalidArgumentException(
            "Redlock cannot carry over the Redis connection's $setting; give the cache store a `lock_url`"
                . ", with the connection's key prefix as its `prefix`",
        );
    }

    /** @param array<array-key, mixed> $server */
    private static function address(#[\SensitiveParameter] array $server): string
    {
        $host = self::bare((string) ($server['host'] ?? '127.0.0.1'));
        $host = substr_count($host, ':') > 1 ? '[' . trim($host, '[]') . ']' : $host;
        return "$host:" . ((int) ($server['port'] ?? 0) ?: 6379);
    }

    private static function bare(string $host): string
    {
        return explode('://', $host, 2)[1] ?? $host;
    }
}
