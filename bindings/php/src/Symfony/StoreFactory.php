<?php

declare(strict_types=1);

namespace Redlock\Symfony;

use Redlock\Client;
use Redlock\Internal\Url;
use Redlock\InvalidException;
use Symfony\Component\Lock;
use Symfony\Component\Semaphore;

/**
 * Makes a store from `redlock:` and a URL, and leaves any other DSN to Symfony.
 *
 * @internal
 */
final class StoreFactory
{
    private const SCHEME = '/^\s*redlock:/i';

    public static function lock(#[\SensitiveParameter] object|string $dsn): Lock\PersistingStoreInterface
    {
        if (!is_string($dsn) || preg_match(self::SCHEME, $dsn) !== 1) {
            // @mago-expect analysis:less-specific-argument
            return Lock\Store\StoreFactory::createStore($dsn);
        }
        try {
            [$client, $renew] = self::read($dsn);
            return new LockStore($client, renew: $renew);
        } catch (InvalidException $problem) {
            throw new Lock\Exception\InvalidArgumentException($problem->getMessage(), previous: $problem);
        }
    }

    public static function semaphore(#[\SensitiveParameter] object|string $dsn): Semaphore\PersistingStoreInterface
    {
        if (!is_string($dsn) || preg_match(self::SCHEME, $dsn) !== 1) {
            // @mago-expect analysis:less-specific-argument
            return Semaphore\Store\StoreFactory::createStore($dsn);
        }
        try {
            [$client, $renew] = self::read($dsn);
            return new SemaphoreStore($client, $renew);
        } catch (InvalidException $problem) {
            throw new Semaphore\Exception\InvalidArgumentException($problem->getMessage(), previous: $problem);
        }
    }

    /** The application's default store, for the services that exist only if that is ours. */
    public static function ours(Lock\PersistingStoreInterface $store): LockStore
    {
        return $store instanceof LockStore ? $store : throw new Lock\Exception\InvalidArgumentException(
            "Redlock's services take their settings from the default lock store, which is a " . $store::class
                . '; give `framework.lock` one DSN that starts with `redlock:`',
        );
    }

    /** @return array{Client, bool} The second is `renew`. */
    private static function read(#[\SensitiveParameter] string $dsn): array
    {
        [$url, $renew] = Url::take((string) preg_replace(self::SCHEME, '', $dsn), 'renew');
        // `redlock://host` is an easy slip for `redlock:redis://host`.
        $client = new Client(str_starts_with($url, '//') ? "redis:$url" : $url);
        $renews = $renew === '' ? null : filter_var($renew ?? 'false', FILTER_VALIDATE_BOOL, FILTER_NULL_ON_FAILURE);
        return [$client, $renews ?? throw new InvalidException('bad Redis URL: renew must be true or false')];
    }
}
