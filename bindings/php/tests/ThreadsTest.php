<?php

declare(strict_types=1);

namespace Redlock\Tests;

use Redlock\Tests\Support\{Folder, Process, Runtimes, TestCase};

/** Two requests at once, on two threads of a thread-safe PHP. */
final class ThreadsTest extends TestCase
{
    public function testOwnersObserversAndTheCleanUpBelongToTheRequest(): void
    {
        $begin = '$client = new Redlock\Client($url);
            $heard = new ArrayObject();
            $client::observe(fn ($event) => $heard[] = "{$event->kind->value} $event->name");
            $until = function ($name, $kind) use ($client) {
                while ($client->inspect($name)->kind->value !== $kind) usleep(2000);
            };';
        $first = '$until("second", "exclusive");
            $client->acquire("cart", 600, renew: true, owner: "checkout");
            $until("tried", "exclusive");
            echo "first: ", implode(", ", [...$heard]), "\n";';
        $second = '$own = $client->acquire("second", 600, renew: true);
            $until("cart", "exclusive");
            $client->acquire("cart", 600, owner: "checkout");
            $client->acquire("tried", 600);
            $until("cart", "free");
            $own->check();
            echo "second: ", implode(", ", [...$heard]), "\n";';
        self::assertSame(
            "first: acquired cart\nsecond: acquired second, busy cart, acquired tried\n",
            $this->serve($begin . $first, $begin . $second),
        );
        self::assertSame([], $this->redis->keys('*'));
    }

    private function serve(string ...$requests): string
    {
        $config = Runtimes::need('ZTS_PHP_CONFIG', 'php-config of a thread-safe, embeddable PHP with FFI');
        $folder = new Folder();
        $build = 'cc "$1" -o "$2" -D_GNU_SOURCE -pthread $("$0" --includes) '
            . '-L"$("$0" --prefix)/lib" -lphp $("$0" --libs)';
        $host = "$folder->path/threads";
        $compiler = new Process(['sh', '-c', $build, $config, __DIR__ . '/Support/threads.c', $host]);
        self::assertSame('', $compiler->output());
        $folder->write('php.ini', "ffi.enable=true\nerror_reporting=-1");
        $environment = ['REDLOCK_URL' => $this->server->url, 'PHPRC' => $folder->path, 'PHP_INI_SCAN_DIR' => ''];
        return (new Process([$host, ...array_map(self::program(...), $requests)], $environment))->output();
    }
}
