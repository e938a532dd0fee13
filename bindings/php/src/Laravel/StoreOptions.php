<?php

declare(strict_types=1);

namespace Redlock\Laravel;

use InvalidArgumentException;

/**
 * What a `redlock` store's configuration has beyond Laravel's.
 *
 * @internal
 */
final class StoreOptions
{
    public const USUAL_TTL = 30.0;

    public readonly ?string $url;
    public readonly bool $mixed;
    public readonly bool $releaseForgotten;
    /** Whether a scoped lock with a ttl of 0 is renewed. */
    public readonly bool $renews;
    /** The ttl that it then has, if the application chose one. */
    public readonly ?float $renewedTtl;
    public readonly bool $renewScheduled;

    /**
     * @param array<array-key, mixed> $config
     * @throws InvalidArgumentException
     */
    public function __construct(#[\SensitiveParameter] array $config)
    {
        $this->url = (string) ($config['lock_url'] ?? '') ?: null;
        $this->mixed = self::flag($config, 'mixed');
        $this->releaseForgotten = self::flag($config, 'release_forgotten');
        $this->renewScheduled = self::flag($config, 'renew_scheduled');

        $ttl = $config['renewed_ttl'] ?? '';
        $this->renews = !in_array($ttl, [false, 'false', 0, 0.0, '0'], true);
        $this->renewedTtl = is_numeric($ttl) && (float) $ttl > 0 ? (float) $ttl : null;
        if ($this->renews && $this->renewedTtl === null && $ttl !== '' && $ttl !== true) {
            throw new InvalidArgumentException(
                "The cache store's `renewed_ttl` must be a number of seconds, with no unit, or false for no renewal",
            );
        }
    }

    /** @return array<array-key, mixed> */
    public function __debugInfo(): array
    {
        return ['url' => $this->url === null ? null : '(hidden)'] + get_object_vars($this);
    }

    /** @param array<array-key, mixed> $config */
    private static function flag(#[\SensitiveParameter] array $config, string $name): bool
    {
        return filter_var($config[$name] ?? false, FILTER_VALIDATE_BOOL, FILTER_NULL_ON_FAILURE)
            ?? throw new InvalidArgumentException("The cache store's `$name` must be true or false");
    }
}
