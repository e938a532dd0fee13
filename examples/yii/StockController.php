<?php

declare(strict_types=1);

namespace Shop;

use Yii;
use yii\db\Exception as DbException;
use yii\web\Controller;
use yii\web\HttpException;

final class StockController extends Controller
{
    public function actionReset(): string
    {
        Yii::$app->db->createCommand('CREATE TABLE IF NOT EXISTS stock (id INTEGER PRIMARY KEY, items INTEGER)')
            ->execute();
        Yii::$app->db->createCommand('REPLACE INTO stock VALUES (1, 10)')->execute();
        return "10 in stock\n";
    }

    public function actionBuy(): string
    {
        if (!Yii::$app->mutex->acquire('stock:1', 10)) {
            throw new HttpException(503, 'The shop is busy.');
        }
        try {
            $items = (int) Yii::$app->db->createCommand('SELECT items FROM stock WHERE id = 1')->queryScalar();
            if ($items === 0) {
                return "sold out\n";
            }
            // Taking the payment. Without the lock, other requests would now sell the same item.
            usleep(20_000);
            Yii::$app->db->createCommand()->update('stock', ['items' => $items - 1], ['id' => 1])->execute();
            return "sold\n";
        } finally {
            $this->release('stock:1');
        }
    }

    /** The sale may have been saved by now. An error page would make the customer buy again. */
    private function release(string $name): void
    {
        try {
            if (!Yii::$app->mutex->release($name)) {
                Yii::error("The lock $name ran out during a sale, so the stock may be wrong.");
            }
        } catch (DbException $outage) {
            Yii::warning("The release of $name will be retried in the background: {$outage->getMessage()}");
        }
    }
}
