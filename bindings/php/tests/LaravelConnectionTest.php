<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Illuminate\Cache\{CacheManager, RedisStore};
use Illuminate\Support\Facades\Cache;
use Redlock\{Client, ClientInterface, UnavailableException};
use Redlock\Tests\Support\{Apps, Certificates, LaravelTestCase, Server};

final class LaravelConnectionTest extends LaravelTestCase
{
    public function testTheLoginDatabaseSocketAndPrefixesAreCarriedOver(): void
    {
        $password = ' p@ss:/?&#%41+ ';
        $server = new Server(['--requirepass', $password]);
        $tcp = ['host' => '127.0.0.1', 'port' => "$server->port", 'password' => $password];
        $this->assertSameKey($tcp + ['database' => '3', 'timeout' => 5, 'read_timeout' => 60, 'persistent' => false]);
        $this->assertSameKey($tcp + ['prefix' => 'own &prefix:']);
        $this->assertSameKey($tcp + ['options' => ['prefix' => 'nested:']]);
        $this->assertSameKey(['url' => 'redis://:' . rawurlencode($password) . "@127.0.0.1:$server->port/4"]);
        $this->assertSameKey(['host' => $server->socket, 'port' => 0, 'password' => $password]);
        $server->redis->auth($password);
        $server->redis->rawCommand('ACL', 'SETUSER', 'app', 'on', '>other', '~*', '+@all');
        $this->assertSameKey(['password' => ['app', 'other']] + $tcp);
        $this->assertSameKey(['username' => 'default'] + $tcp);
    }

    public function testTlsIsCarriedOver(): void
    {
        $tls = new Certificates();
        $server = $tls->server();
        $context = fn (array $ssl) => ['port' => $server->port, 'context' => ['stream' => $ssl]];
        $verified = ['cafile' => $tls->ca, 'peer_name' => 'redis.test', 'local_cert' => $tls->both];
        $this->assertSameKey(['scheme' => 'tls', 'host' => '127.0.0.1'] + $context($verified));
        $unverified = ['verify_peer' => false, 'verify_peer_name' => false, 'local_cert' => $tls->both];
        $this->assertSameKey(['host' => 'tls://127.0.0.1'] + $context($unverified));
    }

    public function testAStreamContextMeansTlsUnlessTheHostSaysTcp(): void
    {
        $tls = new Certificates();
        $server = $tls->server();
        $context = ['stream' => ['cafile' => $tls->ca, 'peer_name' => 'redis.test', 'local_cert' => $tls->both]];
        $this->assertSameKey(['host' => '127.0.0.1', 'port' => $server->port, 'context' => $context]);
        $this->assertSameKey(['host' => 'tcp://127.0.0.1', 'port' => $this->server->port, 'context' => $context]);
    }

    public function testALockOpensNoConnectionOfLaravelsAndTenantsShareOurs(): void
    {
        Cache::lock('a', 60)->get(fn () => null);
        self::assertEmpty($this->app['redis']->connections());
        $client = $this->app['redis']->connection()->client();
        $client->setOption(\Redis::OPT_PREFIX, 'first:');
        Cache::lock('a', 60)->get(fn () => null);
        $this->redis->rawCommand('CONFIG', 'RESETSTAT');
        foreach (range(1, 20) as $tenant) {
            $client->setOption(\Redis::OPT_PREFIX, "$tenant:");
            Cache::lock('a', 60)->get(fn () => null);
        }
        self::assertSame(0, $this->redis->info('stats')['total_connections_received']);
        self::assertSame([20, 20], [$this->timesRun('set'), $this->timesRun('evalsha')], 'a cycle is two requests');
    }

    public function testALoginOrAnAddressThatChangesOnTheLiveConnectionIsFollowed(): void
    {
        $server = new Server(['--requirepass', 'secret']);
        Cache::lock('a', 60)->get();
        $client = $this->app['redis']->connection()->client();
        $client->connect('127.0.0.1', $server->port);
        $client->auth('secret');
        self::assertSame([true, false], [Cache::lock('a', 60)->get(), Cache::store('stock')->lock('a', 60)->get()]);
    }

    public function testAConnectionThatHasFailedIsAnOutageAndNotAGuessAtItsDatabase(): void
    {
        $server = new Server();
        $this->boot(['database.redis.default.port' => $server->port]);
        $connection = $this->app['redis']->connection();
        $connection->select(3);
        $server = null;
        self::assertThrows(\RedisException::class, '', fn () => $connection->client()->ping());
        self::assertThrows(UnavailableException::class, '[default]', fn () => Cache::lock('a', 60)->get());
    }

    public function testPredisIsAskedForItsDatabaseOnlyAfterItWasUsed(): void
    {
        Apps::load('Predis');
        $this->boot(['database.redis.client' => 'predis']);
        $this->redis->rawCommand('CONFIG', 'RESETSTAT');
        foreach ([[null, 0], [3, 1], [4, 2]] as [$database, $asked]) {
            $database && $this->app['redis']->connection()->select($database);
            self::assertSame([true, false], [Cache::lock('a', 60)->get(), Cache::lock('a', 60)->get()]);
            self::assertSame($asked, $this->timesRun('client'));
        }
    }

    public function testACacheManagerThatReplacesLaravelsHasTheDriverAndGivesItsPrefix(): void
    {
        $manager = fn () => new class ($this->app) extends CacheManager {
            protected function getPrefix(array $config): string
            {
                return 'tenant';
            }
        };
        $ways = [
            fn () => $this->app->extend('cache', $manager),
            fn () => [$this->app['cache'], $this->app->extend('cache', $manager)],
            fn () => $this->app->instance('cache', $manager()),
            fn () => [$this->app['cache'], $this->app->singleton('cache', $manager)],
        ];
        foreach ($ways as $name => $replace) {
            $this->boot();
            $replace();
            self::assertTrue(Cache::lock($name, 60)->get());
            self::assertCount(1, $this->redis->keys("shop:tenant*$name"));
        }
        $this->app->bind('globalCache', fn ($app) => new CacheManager($app));
        self::assertTrue($this->app['globalCache']->lock('a', 60)->get());
    }

    public function testAMockOfTheCacheManagerIsNotCalled(): void
    {
        $mock = $this->createMock(CacheManager::class);
        $mock->expects(self::never())->method('extend');
        Cache::swap($mock);
    }

    public function testTheContainersClientHasTheStoresKeysOfTheMoment(): void
    {
        $this->app['redis']->connection()->select(3);
        $this->app['redis']->connection()->client()->setOption(\Redis::OPT_PREFIX, 'a &tenant:');
        $withUrl = ['cache.stores.redis.lock_url' => "{$this->server->url}?prefix=shop%3A"];
        foreach ([null, $withUrl, ['cache.default' => 'stock']] as $name => $settings) {
            $settings && $this->boot($settings);
            self::assertNotNull($this->app[ClientInterface::class]->acquire("$name", 60));
            self::assertFalse(Cache::store('stock')->lock("$name", 60)->get());
        }
        $this->boot(['cache.stores.redis.driver' => 'redis']);
        self::assertThrows(\InvalidArgumentException::class, "driver 'redlock'", fn () => $this->app[Client::class]);
    }

    public function testFlushingLocksFreesThemOrRefuses(): void
    {
        if (method_exists(RedisStore::class, 'flushLocks')) {
            Cache::lock('a')->get();
            self::assertSame([true, true], [Cache::flushLocks(), Cache::lock('a')->get()]);
        }
        $this->boot(['cache.stores.redis.lock_url' => $this->server->url]);
        self::assertThrows(\RuntimeException::class, 'lock_url', fn () => Cache::flushLocks());
    }

    public function testWithoutFfiOnlyALockFails(): void
    {
        $code = '$app = Redlock\Tests\Support\Laravel::app($url);
            $app["cache"]->put("a", "cached ", 60);
            dispatch(new Redlock\Tests\Support\Job(\'echo Cache::get("a");\'));
            Redlock\Tests\Support\Laravel::work($app);
            $lock = $app["cache"]->lock("a");
            try { $lock->get(); } catch (Redlock\SetupException) { echo "refused"; }';
        self::assertSame('cached refused', $this->php(['-d', 'ffi.enable=0', '-r', self::program($code)])->output());
    }

    public function testAClusterIsCarriedOver(): void
    {
        $node = new Server(['--cluster-enabled', 'yes', '--cluster-port', (string) Server::freePort()]);
        $node->redis->rawCommand('CLUSTER', 'ADDSLOTS', ...range(0, 16383));
        $node->redis->rawCommand('CONFIG', 'SET', 'cluster-announce-ip', '127.0.0.1');
        self::eventually(fn () => str_contains($node->redis->rawCommand('CLUSTER', 'INFO'), 'cluster_state:ok'));
        $nodes = [['host' => '127.0.0.1', 'port' => $node->port, 'database' => 0]];
        $this->assertSameKey(null, ['database.redis.clusters.default' => $nodes]);
        Apps::load('Predis');
        $this->assertSameKey(null, ['database.redis.clusters.default' => $nodes, 'database.redis.client' => 'predis']);
    }

    public function testAStoreThatIsGivenAnotherConnectionLocksThereAndReleasesWhereItTook(): void
    {
        $before = Cache::lock('before', 60);
        $before->get();
        foreach (['redis', 'stock'] as $store) {
            Cache::store($store)->getStore()->setLockConnection('cache')->setPrefix('tenant');
        }
        $after = Cache::lock('after', 60);
        self::assertSame([true, false], [$after->get(), Cache::store('stock')->lock('after', 60)->get()]);
        self::assertSame([true, true, []], [$before->release(), $after->release(), $this->redis->info('keyspace')]);
    }

    public function testPredisSettingsAreCarriedOver(): void
    {
        Apps::load('Predis');
        $predis = ['database.redis.client' => 'predis', 'database.redis.options.database' => 5];
        $socket = ['scheme' => 'unix', 'path' => $this->server->socket, 'database' => 2, 'read_write_timeout' => 3];
        $this->assertSameKey($socket, $predis);
        $this->assertSameKey(['host' => '127.0.0.1', 'port' => $this->server->port, 'prefix' => 'own:'], $predis);
    }

    /**
     * @testWith [{"cache.stores.redis.renewed_ttl": "1m"}, "renewed_ttl"]
     *           [{"cache.stores.redis.renewed_ttl": -1}, "renewed_ttl"]
     *           [{"database.redis.client": "predis", "database.redis.default": ["tcp://a", "tcp://b"]}, "sharded"]
     *           [{"database.redis.client": "relay"}, "client relay"]
     *           [{"database.redis.default.scheme": "udp"}, "scheme"]
     *           [{"database.redis.default": {"scheme": "tls", "context": {"passphrase": "hunter2"}}}, "passphrase"]
     *           [{"cache.stores.redis.lock_connection": "missing"}, "[missing] not configured"]
     *           [{"cache.stores.redis.lock_url": "redis://:hunter2@host?tmeout=1s"}, "tmeout"]
     *           [{"cache.stores.redis.mixed": "maybe"}, "mixed"]
     */
    public function testASettingThatCannotBeCarriedOverIsRefusedByName(array $settings, string $name): void
    {
        Apps::load('Predis');
        $this->boot($settings);
        $thrown = self::assertThrows(\InvalidArgumentException::class, $name, fn () => Cache::lock('a')->get());
        self::assertStringNotContainsString('hunter2', $thrown->getMessage());
    }

    public function testALockUrlStandsInForTheConnection(): void
    {
        $url = "{$this->server->url}?prefix=shop:";
        $this->assertSameKey(
            ['host' => '127.0.0.1', 'port' => $this->server->port, 'serializer' => \Redis::SERIALIZER_PHP],
            ['cache.stores.redis.lock_url' => $url],
        );
    }

    private function assertSameKey(?array $connection, array $settings = []): void
    {
        $this->boot(['database.redis.default' => $connection] + $settings);
        // Ours goes first, while only the configuration can tell it anything.
        $ours = Cache::lock('a', 60);
        self::assertTrue($ours->get());
        $stock = Cache::store('stock')->lock('a', 60);
        self::assertSame([false, true], [$stock->get(), $ours->release()]);
        self::assertSame([true, false, true], [$stock->get(), $ours->get(), $stock->release()]);
    }
}
