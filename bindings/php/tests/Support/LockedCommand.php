<?php

declare(strict_types=1);

namespace Redlock\Tests\Support;

use Symfony\Component\Console\Command\{Command, LockableTrait};

/** A command of Symfony's that knows nothing of Redlock. */
final class LockedCommand extends Command
{
    use LockableTrait;
    use Locking;

    public static function describe(self $command): void
    {
        $command->setDescription('configured');
    }
}
