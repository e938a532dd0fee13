<?php

declare(strict_types=1);

namespace Redlock\Tests\Support;

/** A real framework's connection to a test database, and that framework's ways to use it. */
final class Orm
{
    public const NAMES = ['yii2', 'laravel', 'doctrine'];

    /**
     * @param \Closure(string): mixed $execute
     * @param \Closure(\Closure): mixed $transaction
     * @param \Closure(): mixed $addOne Reads and writes app_stock, through a model and a table prefix if it has them.
     */
    private function __construct(
        public readonly object $connection,
        public readonly \Closure $execute,
        public readonly \Closure $transaction,
        public readonly \Closure $addOne,
        public readonly \Closure $close,
    ) {
    }

    public static function yii2(Database $database): self
    {
        Apps::need('YII2_PATH', 'YII2_REDIS_PATH');
        Apps::yii2(TestCase::sharedServer()->url, ['components' => [
            'cache' => \yii\caching\ArrayCache::class,
            'db' => ['class' => \yii\db\Connection::class, 'dsn' => $database->dsn, 'tablePrefix' => 'app_'],
        ]]);
        $model = new class extends \yii\db\ActiveRecord {
            public static function tableName(): string
            {
                return '{{%stock}}';
            }

            public function transactions(): array
            {
                return ['default' => self::OP_ALL];
            }
        };
        $addOne = function () use ($model): void {
            $item = $model::findOne(42);
            $item->quantity += 1;
            $item->save();
        };
        $db = \Yii::$app->db;
        $execute = fn (string $sql) => $db->createCommand($sql)->execute();
        return new self($db, $execute, $db->transaction(...), $addOne, $db->close(...));
    }

    public static function laravel(Database $database): self
    {
        Apps::load('Illuminate');
        $settings = match ($database->driver) {
            'pgsql' => ['host' => dirname($database->path), 'port' => 5432, 'database' => 'postgres'],
            'mysql' => ['unix_socket' => $database->path, 'database' => 'test'],
            'sqlite' => ['database' => $database->path],
        };
        $app = Laravel::app(TestCase::sharedServer()->url, [
            'database.default' => 'main',
            'database.connections.main' => $settings
                + ['driver' => $database->driver, 'username' => 'root', 'prefix' => 'app_'],
        ]);
        $model = new class extends \Illuminate\Database\Eloquent\Model {
            public $timestamps = false;
            protected $table = 'stock';
        };
        $addOne = function () use ($model): void {
            $item = $model::find(42);
            $item->quantity += 1;
            $item->saveOrFail();
        };
        $db = $app['db']->connection();
        return new self($db, $db->unprepared(...), $db->transaction(...), $addOne, $db->disconnect(...));
    }

    public static function doctrine(Database $database, ?string $driver = null): self
    {
        Apps::load('Doctrine/DBAL');
        $db = \Doctrine\DBAL\DriverManager::getConnection(match ($database->driver) {
            'pgsql' => ['host' => dirname($database->path), 'port' => 5432, 'dbname' => 'postgres'],
            'mysql' => ['unix_socket' => $database->path, 'dbname' => 'test'],
            'sqlite' => ['path' => $database->path],
        } + ['driver' => $driver ?? "pdo_$database->driver", 'user' => 'root']);
        $db->setNestTransactionsWithSavepoints(true);
        $addOne = function () use ($db): void {
            $quantity = $db->fetchOne('SELECT quantity FROM app_stock');
            $db->update('app_stock', ['quantity' => $quantity + 1], ['id' => 42]);
        };
        return new self($db, $db->executeStatement(...), $db->transactional(...), $addOne, $db->close(...));
    }
}
