<?php

declare(strict_types=1);

namespace Redlock\Tests\Support;

/** A real PostgreSQL, MariaDB or SQLite, by the name of PDO's driver. */
final class Database
{
    public const DRIVERS = ['pgsql', 'mysql', 'sqlite'];
    private const SERVERS = ['pgsql' => 'postgresql', 'mysql' => 'mariadb'];

    /** @var array<string, self> */
    private static array $started = [];

    public readonly string $dsn;
    /** The server's socket, or SQLite's file. */
    public readonly string $path;
    /** An independent view of its tables. */
    public readonly \PDO $admin;
    private readonly Process|Folder $owner;

    private function __construct(public readonly string $driver)
    {
        if ($driver === 'sqlite') {
            $this->owner = new Folder();
            $this->path = $this->owner->write('test.sqlite', '');
        } else {
            $this->owner = new Process([TestCase::ROOT . '/tests/fences/database.sh', self::SERVERS[$driver]]);
            $this->path = $this->owner->line();
            file_exists($this->path) || throw new \RuntimeException($this->path . $this->owner->output());
        }
        if ($driver === 'mysql') {
            (new \PDO("mysql:unix_socket=$this->path", 'root'))->exec('CREATE DATABASE test');
        }
        $this->dsn = match ($driver) {
            'pgsql' => 'pgsql:host=' . dirname($this->path) . ';port=5432;dbname=postgres;user=root',
            'mysql' => "mysql:unix_socket=$this->path;dbname=test;user=root",
            'sqlite' => "sqlite:$this->path",
        };
        $this->admin = $this->pdo();
    }

    /** It has no table of fences, and 1 of item 42 in stock. */
    public static function fresh(string $driver): self
    {
        $database = self::$started[$driver] ??= new self($driver);
        foreach (['redlock_fences', 'orders', 'stock', 'app_stock'] as $table) {
            $database->admin->exec("DROP TABLE IF EXISTS $table");
        }
        $database->admin->exec('CREATE TABLE stock (id INTEGER PRIMARY KEY, quantity INTEGER NOT NULL)');
        $database->admin->exec('INSERT INTO stock VALUES (42, 1)');
        return $database;
    }

    public function pdo(): \PDO
    {
        return new \PDO($this->dsn);
    }

    public function quantity(string $table = 'stock'): int
    {
        return $this->admin->query("SELECT quantity FROM $table WHERE id = 42")->fetchColumn();
    }

    /** @return array<string, int> The fences, by digest. */
    public function fences(): array
    {
        return $this->admin->query('SELECT digest, fence FROM redlock_fences')->fetchAll(\PDO::FETCH_KEY_PAIR);
    }

    /** Whether a session of a server is in the midst of a raise, as one that waits for a row is. */
    public function isRaising(): bool
    {
        $sessions = $this->driver === 'pgsql'
            ? "pg_stat_activity WHERE wait_event_type = 'Lock' AND query"
            : 'information_schema.processlist WHERE info';
        return $this->admin->query("SELECT count(*) FROM $sessions LIKE 'INSERT INTO redlock%'")->fetchColumn() > 0;
    }

    /** @return list<string> The statements under one heading of the SQL in docs/fences.md. */
    public function documented(string $step): array
    {
        $name = ['pgsql' => 'PostgreSQL', 'mysql' => 'MySQL', 'sqlite' => 'SQLite'][$this->driver];
        preg_match("/^-- $name: $step.*?\n(.*?)(^--|\z)/ms", implode(Manual::blocks('fences.md', 'sql')), $found);
        return explode(";\n", $found[1], -1);
    }
}
