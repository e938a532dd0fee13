<?php

declare(strict_types=1);

namespace Redlock\Yii2;

use Redlock\Scope;
use WeakMap;
use yii\base\Behavior;
use yii\base\Event;

/** Attach it to a yii2-queue component, and each job runs in a Scope. */
final class QueueBehavior extends Behavior
{
    /** @var WeakMap<Event, Scope> A job has one event throughout. One that is skipped drops it, and so its scope. */
    private WeakMap $scopes;

    public function init(): void
    {
        parent::init();
        /** @var WeakMap<Event, Scope> */
        $this->scopes = new WeakMap();
    }

    /** @return array<string, string> */
    public function events(): array
    {
        return ['beforeExec' => 'begin', 'afterExec' => 'end', 'afterError' => 'end'];
    }

    /** @internal */
    public function begin(Event $event): void
    {
        $this->scopes[$event] = Scope::begin();
    }

    /** @internal The parent of an isolated job that has crashed hears only of its error. */
    public function end(Event $event): void
    {
        ($this->scopes[$event] ?? null)?->end();
    }
}
