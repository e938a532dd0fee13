<?php

declare(strict_types=1);

namespace Redlock;

/** Swoole cancelled the coroutine during the call. An acquire has left the queue, and a release goes on. */
final class CancelledException extends RedlockException
{
}
