<?php

declare(strict_types=1);

namespace Redlock\Tests\Support;

/** A real php-fpm, and as much of a FastCGI client as the tests need. */
final class Fpm
{
    private const BEGIN_REQUEST = 1;
    private const PARAMS = 4;
    private const STDIN = 5;
    private const STDOUT = 6;

    private readonly Process $process;
    public readonly Folder $folder;

    /** @param string $ini Lines of php.ini, with the paths and user of the manual. */
    public function __construct(string $ini, string $url, int $workers = 1, string $pool = '')
    {
        $this->folder = new Folder();
        $path = $this->folder->path;
        $ini = strtr($ini, [
            '/srv/app/vendor/libredlock/redlock' => TestCase::ROOT,
            'www-data' => posix_getpwuid(posix_geteuid())['name'],
        ]);
        $pool = "[global]\nerror_log=$path/log\n[test]\nlisten=$path/socket\n"
            . "pm=static\npm.max_children=$workers\n$pool";
        $variables = ['REDLOCK_URL' => $url, 'SHOP_DATA' => $path] + getenv();
        $environment = [];
        if (str_contains($ini, 'ffi.preload')) {
            $environment = ['LD_LIBRARY_PATH' => dirname($variables['REDLOCK_LIBRARY'])];
            unset($variables['REDLOCK_LIBRARY']);
        }
        foreach (array_filter($variables) as $name => $value) {
            $pool .= preg_match('/^(REDLOCK|REVOLT|YII\d|SHOP)_/', (string) $name) ? "env[$name]=\"$value\"\n" : '';
        }
        $errors = "display_errors=1\nhtml_errors=0";
        $this->process = new Process([
            getenv('PHP_FPM') ?: '/usr/sbin/php-fpm' . PHP_MAJOR_VERSION . '.' . PHP_MINOR_VERSION,
            ...['--nodaemonize', '--allow-to-run-as-root', '-y', $this->folder->write('fpm.conf', $pool)],
            '-c',
            $this->folder->write('php.ini', "$ini\nerror_reporting=-1\n$errors\nopcache.file_update_protection=0"),
        ], $environment);
        TestCase::eventually(static fn () => str_contains((string) @file_get_contents("$path/log"), 'ready to handle'));
    }

    /** Saves code as a page, and gives its path. */
    public function page(string $code): string
    {
        return $this->folder->write(md5($code) . '.php', '<?php ' . TestCase::program($code));
    }

    public function get(string $page, string $query = ''): string
    {
        return self::receive($this->send($page, $query));
    }

    /** @return resource */
    public function send(string $page, string $query = '')
    {
        $pairs = '';
        $variables = [
            'SCRIPT_FILENAME' => $page,
            'SCRIPT_NAME' => '/' . basename($page),
            'REQUEST_URI' => "/?$query",
            'REQUEST_METHOD' => 'GET',
            'QUERY_STRING' => $query,
        ];
        foreach ($variables as $name => $value) {
            $pairs .= pack('NN', strlen($name) | 1 << 31, strlen($value) | 1 << 31) . $name . $value;
        }
        $record = static fn (int $type, string $body) => pack('CCnnxx', 1, $type, 1, strlen($body)) . $body;
        $stream = stream_socket_client("unix://{$this->folder->path}/socket");
        stream_set_timeout($stream, Process::PATIENCE);
        fwrite($stream, $record(self::BEGIN_REQUEST, pack('nx6', 1)) . $record(self::PARAMS, $pairs)
            . $record(self::PARAMS, '') . $record(self::STDIN, ''));
        return $stream;
    }

    /** @param resource $stream */
    public static function receive($stream): string
    {
        [$records, $response] = [stream_get_contents($stream), ''];
        // The worker takes no other request until then.
        fclose($stream);
        for ($at = 0; $at < strlen($records); $at += 8 + $length + $padding) {
            ['type' => $type, 'size' => $length, 'pad' => $padding] = unpack('x/Ctype/x2/nsize/Cpad', $records, $at);
            $response .= $type === self::STDOUT ? substr($records, $at + 8, $length) : '';
        }
        return explode("\r\n\r\n", $response, 2)[1] ?? throw new \RuntimeException('the worker died or hung');
    }
}
