<?php

declare(strict_types=1);

namespace Redlock\Internal;

use Redlock\Client;
use Redlock\InvalidException;

/**
 * The ttl of a renewed lock for which the application chose none.
 *
 * @internal
 */
final class RenewedTtl
{
    /** $usual, halved until the URL's `restart_guard` allows it. Renewal makes the lock last all the same. */
    public static function of(Client $client, float $usual): float
    {
        for ($ttl = $usual; $ttl > 1; $ttl /= 2) {
            try {
                // With a max hold, the library itself is asked.
                $client->validate($ttl, INF);
                break;
            } catch (InvalidException) {
                continue;
            }
        }
        return $ttl;
    }
}
