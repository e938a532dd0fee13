// Real timers, and a monotonic clock that counts suspend, as a ttl in Redis does.
//
// Node's monotonic clock stands still while Linux is suspended. The system's
// uptime does not, but it is slow to read and coarse: it may have only whole seconds.
// So a leap of the wall clock says when to look, and the uptime whether to believe it.

import { uptime } from 'node:os';
import { performance } from 'node:perf_hooks';
import timers from 'node:timers';

// Kept from before any test fakes them: Redis's time cannot be faked, and a fake
// timer that is removed never fires.
export const { setTimeout, clearTimeout, setImmediate } = timers;

/** The step of the uptime on Linux, in ms. A smaller leap of the wall clock is let be. */
const TICK = 10;
const SECOND = 1000;

/**
 * How long the system was suspended, rounded up: a clock that is ahead only ends leases early.
 * @param {number} byWall exact, unless someone has set that clock
 * @param {number} byUptime wrong by less than `step`
 * @param {number} step
 */
function suspension(byWall, byUptime, step) {
  if (byWall > 0 && Math.abs(byWall - byUptime) < step + TICK) return byWall + TICK;
  return byUptime > step + TICK ? byUptime + step : 0;
}

/** @param {{ steady(): number, wall(): number, uptime(): number }} clocks in ms */
export function suspendAware(clocks) {
  let step = SECOND;
  const readBootLead = () => {
    const up = clocks.uptime();
    if (up % SECOND !== 0) step = TICK;
    return up - clocks.steady();
  };
  let bootLead = readBootLead();
  let wallLead = clocks.wall() - clocks.steady();
  let suspended = 0;
  const leap = (steady = clocks.steady()) => clocks.wall() - steady - wallLead;
  return () => {
    const steady = clocks.steady();
    // Read twice, since a pause between the two clocks looks like a leap.
    const byWall = Math.abs(leap(steady)) > TICK ? leap() : 0;
    if (Math.abs(byWall) > TICK) {
      const byUptime = readBootLead() - bootLead;
      suspended += suspension(byWall, byUptime, step);
      wallLead += byWall;
      bootLead += byUptime;
    }
    return steady + suspended;
  };
}

export const now = suspendAware({
  steady: performance.now.bind(performance),
  wall: Date.now,
  uptime: () => uptime() * 1000,
});
