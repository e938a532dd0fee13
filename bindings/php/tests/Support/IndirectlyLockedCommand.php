<?php

declare(strict_types=1);

namespace Redlock\Tests\Support;

use Symfony\Component\Console\Command\Command;

final class IndirectlyLockedCommand extends Command
{
    use Locking;
}
