<?php

declare(strict_types=1);

namespace Redlock\Internal;

use Closure;
use Redlock\Client;
use Redlock\UnavailableException;
use WeakMap;

/**
 * Follows a framework's own Redis connection, which an application may point elsewhere at any time.
 * An adapter reads that connection at each acquire, and this keeps the reading cheap.
 *
 * @internal
 */
final class LiveConnection
{
    /** @var ?WeakMap<object, array{?array{mixed, int}, ?int}> Each connection's position after it answered, and what. */
    private static ?WeakMap $answers = null;

    /** @var array<mixed> What the client was made from. */
    private array $settings = [];
    private ?Client $client = null;

    /**
     * The client for these settings. It is the same object until they change.
     *
     * @param array<mixed> $settings All that $url depends on.
     * @param Closure(): string $url
     */
    public function client(#[\SensitiveParameter] array $settings, Closure $url): Client
    {
        $client = $this->client;
        if ($client === null || $settings !== $this->settings) {
            $client = new Client($url());
            [$this->client, $this->settings] = [$client, $settings];
        }
        return $client;
    }

    /**
     * The database that an open connection has selected, or null if its server will not say.
     * Predis and Yii keep no record of a SELECT, so Redis is asked, unless the socket has been idle since.
     *
     * @param mixed $socket A stream, or from Predis 3 on an object that wraps one.
     * @param Closure(): string $clientInfo Gives the reply to CLIENT INFO on that socket, or the error's text.
     * @throws UnavailableException
     */
    public static function database(object $connection, mixed $socket, Closure $clientInfo): ?int
    {
        /** @var WeakMap<object, array{?array{mixed, int}, ?int}> $answers */
        $answers = self::$answers ??= new WeakMap();
        [$position, $database] = $answers[$connection] ?? [null, null];
        if ($position !== null && $position === self::position($socket)) {
            return $database;
        }
        $reply = $clientInfo();
        $found = [];
        // A proxy or an ACL refuses for good. Any other error passes, and a guess could be another tenant's.
        if (preg_match('/ db=(\d+) |^(?:ERR|NOPERM) /', $reply, $found) !== 1) {
            throw new UnavailableException("Redis did not say which database the application has selected: $reply");
        }
        $database = isset($found[1]) ? (int) $found[1] : null;
        $answers[$connection] = [self::position($socket), $database];
        return $database;
    }

    /**
     * The settings include a password.
     *
     * @return array<string, mixed>
     */
    public function __debugInfo(): array
    {
        return [];
    }

    /** @return ?array{mixed, int} */
    private static function position(mixed $socket): ?array
    {
        $position = match (true) {
            is_resource($socket) => ftell($socket),
            is_object($socket) && method_exists($socket, 'tell') => $socket->tell(),
            default => false,
        };
        return is_int($position) ? [$socket, $position] : null;
    }
}
