<?php

declare(strict_types=1);

namespace Redlock\Internal;

use Closure;

/**
 * Makes URLs from the settings of frameworks.
 *
 * @internal
 */
final class Url
{
    private const LONGEST_TIMEOUT = 366 * 86400;

    private const TLS_OPTIONS = [
        'cafile' => 'tls_ca',
        'local_cert' => 'tls_cert',
        'local_pk' => 'tls_key',
        'peer_name' => 'tls_server_name',
    ];

    /** What the library does anyway. */
    private const TLS_IMPLIED = [
        'verify_peer' => true,
        'verify_peer_name' => true,
        'allow_self_signed' => false,
        'SNI_enabled' => true,
        'disable_compression' => true,
    ];

    /** @param array<string, string> $options Empty ones are left out. */
    public static function of(string $server, #[\SensitiveParameter] array $options): string
    {
        $options = array_diff($options, ['']);
        return $server . '?' . http_build_query($options, '', '&', PHP_QUERY_RFC3986);
    }

    public static function socket(string $path): string
    {
        return 'unix://' . str_replace('%2F', '/', rawurlencode($path));
    }

    /** The longer of two timeouts in seconds, as an option. */
    public static function timeout(float $connecting, float $reading): string
    {
        $timeout = min(max($connecting, $reading), self::LONGEST_TIMEOUT);
        return $timeout > 0 ? (int) ceil($timeout * 1000) . 'ms' : '';
    }

    /**
     * @param array<mixed> $ssl The `ssl` options of a stream context.
     * @param Closure(string): \Exception $refusal For an option that has no counterpart.
     * @return array<string, string>
     */
    public static function tls(#[\SensitiveParameter] array $ssl, Closure $refusal): array
    {
        $options = [];
        if (array_key_exists('verify_peer', $ssl) && !(bool) $ssl['verify_peer']) {
            $options['tls_insecure'] = 'true';
            unset($ssl['verify_peer'], $ssl['verify_peer_name'], $ssl['allow_self_signed'], $ssl['cafile']);
        }
        foreach ($ssl as $name => $value) {
            if (isset(self::TLS_OPTIONS[$name])) {
                $options[self::TLS_OPTIONS[$name]] = (string) $value;
            } elseif ((self::TLS_IMPLIED[$name] ?? null) !== (bool) $value) {
                throw $refusal((string) $name);
            }
        }
        // Without local_pk, the key is in the certificate's file.
        return $options + ['tls_key' => $options['tls_cert'] ?? ''];
    }

    /**
     * Takes an option out of a URL.
     *
     * @return array{string, ?string} The rest, and the option's value.
     */
    public static function take(#[\SensitiveParameter] string $url, string $name): array
    {
        $url = (string) preg_replace('/^(["\'])(.*)\1$/s', '$2', trim($url));
        // An earlier `?` is part of a password.
        [$server, $query] = (preg_split('/\?(?=[^@]*$|\s*[a-z_-]+\s*=)/i', $url, 2) ?: []) + ['', ''];
        [$kept, $found] = [[], null];
        foreach (array_filter(explode('&', $query)) as $option) {
            [$key, $value] = explode('=', $option, 2) + ['', ''];
            if (strcasecmp(trim($key), $name) === 0) {
                $found = trim($value);
            } else {
                $kept[] = $option;
            }
        }
        // Azure's `host,password=...` needs a comma before them, or they would be the password's.
        $server .= preg_match('/^[^@=]*,\s*\w+\s*=/', $server) === 1 ? ',' : '';
        return ["$server?" . implode('&', $kept), $found];
    }

    /** With `mixed=true` if that is asked for; otherwise the URL decides. */
    public static function mixed(#[\SensitiveParameter] string $url, bool $mixed): string
    {
        if (!$mixed) {
            return $url;
        }
        [$rest] = self::take($url, 'mixed');
        return "$rest&mixed=true";
    }

    /** With $prefix after any that the URL has. */
    public static function prefixed(#[\SensitiveParameter] string $url, string $prefix): string
    {
        [$rest, $own] = self::take($url, 'prefix');
        return "$rest&prefix=" . (string) $own . rawurlencode($prefix);
    }
}
