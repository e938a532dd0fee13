<?php

declare(strict_types=1);

namespace Redlock\Tests\Support;

use Symfony\Component\Console\Command\LockableTrait;

/** An application's own trait, around Symfony's. */
trait Locking
{
    use LockableTrait;

    public function begin(): bool
    {
        return $this->lock('report');
    }

    public function end(): void
    {
        $this->release();
    }
}
