<?php

declare(strict_types=1);

namespace Redlock\Laravel;

use Illuminate\Contracts\Redis\Factory;
use Illuminate\Redis\Connections\PhpRedisConnection;
use Illuminate\Redis\Connections\PredisConnection;
use Illuminate\Redis\RedisManager;
use InvalidArgumentException;
use Predis\Command\Processor\KeyPrefixProcessor;
use Predis\Connection\NodeConnectionInterface;
use Predis\PredisException;
use Redis;
use RedisClusterException;
use RedisException;
use Redlock\Internal\LiveConnection;
use Redlock\Internal\Url;
use Redlock\InvalidException;
use Redlock\UnavailableException;
use ReflectionProperty;

/**
 * Reads the Redis connection on which Laravel would lock. It does not open one that
 * the configuration describes in full, since ours is the only one that locks need.
 *
 * @internal
 */
final class LockConnection
{
    /** The longest prefix that goes in a URL, whose length has a limit. */
    private const LONGEST_IN_URL = 1024;

    /** @var array<string, ReflectionProperty> */
    private static array $managers = [];

    private readonly LiveConnection $live;
    /** @var list<mixed> What $settings was made from. */
    private array $configured = [];
    private ?ConnectionSettings $settings = null;

    public function __construct(
        private readonly Factory $redis,
        public readonly string $name,
        private readonly StoreOptions $options,
    ) {
        $this->live = new LiveConnection();
    }

    /** @throws InvalidArgumentException|UnavailableException */
    public function place(): Place
    {
        try {
            $url = $this->options->url;
            if ($url === null) {
                return $this->follow();
            }
            return new Place($this->live->client([], fn (): string => Url::mixed($url, $this->options->mixed)));
        } catch (InvalidException $problem) {
            throw new InvalidArgumentException($problem->getMessage(), previous: $problem);
            // @mago-expect analysis:non-existent-catch-type
        } catch (RedisException | RedisClusterException | PredisException $outage) {
            $message = "Redis connection [$this->name]: {$outage->getMessage()}";
            throw new UnavailableException($message, previous: $outage);
        }
    }

    /** @return array<string, mixed> */
    public function __debugInfo(): array
    {
        return ['name' => $this->name];
    }

    private function follow(): Place
    {
        $redis = $this->redis;
        if ($redis::class !== RedisManager::class) {
            throw ConnectionUrl::refusal('manager ' . $redis::class);
        }
        $settings = $this->settings();
        /** @var ?array<string, object> $opened */
        $opened = $redis->connections();
        $connection = $opened[$this->name] ?? ($settings->prefix === null ? $redis->connection($this->name) : null);
        return match (true) {
            $connection === null => $this->at($settings, [], (string) $settings->prefix),
            $connection instanceof PhpRedisConnection => $this->phpRedis($settings, $connection),
            $connection instanceof PredisConnection => $this->predis($settings, $connection),
            default => throw ConnectionUrl::refusal('class ' . $connection::class),
        };
    }

    private function settings(): ConnectionSettings
    {
        $configured = [$this->manager('driver'), $this->manager('config'), $this->manager('customCreators')];
        if ($this->settings === null || $configured !== $this->configured) {
            [$client, $config, $custom] = [(string) $configured[0], (array) $configured[1], (array) $configured[2]];
            // Nothing tells whether another connector uses TLS.
            if (($client !== 'phpredis' && $client !== 'predis') || isset($custom[$client])) {
                throw ConnectionUrl::refusal("client $client");
            }
            [$this->settings, $this->configured] = [ConnectionSettings::of($client, $config, $this->name), $configured];
        }
        return $this->settings;
    }

    private function manager(string $property): mixed
    {
        $reader = self::$managers[$property] ??= new ReflectionProperty(RedisManager::class, $property);
        return $reader->getValue($this->redis);
    }

    private function phpRedis(ConnectionSettings $settings, PhpRedisConnection $connection): Place
    {
        /** @var Redis $client Or a RedisCluster, which has the same options, and only database 0. */
        $client = $connection->client();
        $live = [];
        if (!isset($settings->values['nodes'])) {
            if (!$client->isConnected()) {
                // It tells nothing now. Laravel opens another when a command fails, as its own lock's would.
                $connection->command('ping');
                /** @var Redis $client */
                $client = $connection->client();
            }
            $live = ['host' => $client->getHost(), 'port' => $client->getPort(), 'database' => $client->getDbNum()];
            $auth = $client->getAuth();
            $live += ['scheme' => null] + ConnectionSettings::login($auth);
        }
        $packs = $client->getOption(Redis::OPT_SERIALIZER) !== 0 || $client->getOption(Redis::OPT_COMPRESSION) !== 0;
        $prefix = (string) $client->getOption(Redis::OPT_PREFIX);
        $packer = $packs ? $connection : null;
        return $this->at($settings, $live, $prefix, $packer);
    }

    private function predis(ConnectionSettings $settings, PredisConnection $connection): Place
    {
        /** @var \Predis\Client $client */
        $client = $connection->client();
        /** @var ?object $prefixer */
        $prefixer = $client->getOptions()->prefix;
        if ($prefixer !== null && !$prefixer instanceof KeyPrefixProcessor) {
            throw ConnectionUrl::refusal('prefix, which is a ' . $prefixer::class);
        }
        $prefix = (string) $prefixer?->getPrefix();
        $node = $client->getConnection();
        if (!$node instanceof NodeConnectionInterface) {
            if (!isset($settings->values['nodes']) || ($settings->values['cluster'] ?? null) !== 'redis') {
                throw ConnectionUrl::refusal('replication, or cluster that is sharded by the client');
            }
            return $this->at($settings, [], $prefix);
        }
        // Predis ignores these among its options.
        $unset = ['path' => null, 'database' => null, 'username' => null, 'password' => null, 'ssl' => null];
        $live = $node->getParameters()->toArray() + $unset + ['nodes' => null];
        if ($node->isConnected()) {
            $clientInfo = static fn (): string => (string) $client->executeRaw(['CLIENT', 'INFO']);
            $live['database'] = LiveConnection::database($node, $node->getResource(), $clientInfo) ?? $live['database'];
        }
        return $this->at($settings, $live, $prefix);
    }

    /** @param array<array-key, mixed> $live What the connection itself says, in place of $settings. */
    private function at(
        ConnectionSettings $settings,
        #[\SensitiveParameter] array $live,
        string $prefix,
        ?PhpRedisConnection $packer = null,
    ): Place {
        // The configured prefix is the client's, and so not in events' names. Tenants share a client that has none.
        $isClients = $prefix === ($settings->values['prefix'] ?? null) && strlen($prefix) <= self::LONGEST_IN_URL;
        [$inUrl, $inName] = $isClients ? [$prefix, ''] : ['', $prefix];
        $url = function () use ($settings, $live, $inUrl): string {
            $url = Url::mixed(ConnectionUrl::of($live + $settings->values), $this->options->mixed);
            return $inUrl === '' ? $url : Url::prefixed($url, $inUrl);
        };
        return new Place($this->live->client([$settings, $live, $inUrl], $url), $inName, $packer);
    }
}
