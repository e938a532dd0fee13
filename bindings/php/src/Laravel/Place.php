<?php

declare(strict_types=1);

namespace Redlock\Laravel;

use Illuminate\Redis\Connections\PhpRedisConnection;
use Redlock\Client;

/**
 * Where and how Laravel's own lock would be stored at one moment.
 *
 * @internal
 */
final class Place
{
    /**
     * @param string $prefix A tenant's. It goes before each name and not in the URL, so tenants share a connection.
     * @param ?PhpRedisConnection $packer A connection that serializes or compresses values.
     */
    public function __construct(
        public readonly Client $client,
        public readonly string $prefix = '',
        public readonly ?PhpRedisConnection $packer = null,
    ) {
    }

    /** The value of a lock that $owner holds. */
    public function token(#[\SensitiveParameter] string $owner): string
    {
        return $this->packer === null ? $owner : $this->packer->pack([$owner])[0];
    }
}
