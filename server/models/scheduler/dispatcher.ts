// Gives the scheduler a clock and callers: they wait for a slot here, and are told where they stand meanwhile.
import { ModelError } from '../types.ts'
import { createScheduler, type Scheduler } from './core.ts'
import { forecast, type Forecast } from './forecast.ts'
import type { Choice, Job, Policy, Work } from './types.ts'

/** Some decisions change with time alone. A shorter wait than this is not worth telling anyone about. */
const TICK_MS = 250

export interface Clock {
  now(): number
  after(ms: number, act: () => void): void
}

const REAL_CLOCK: Clock = { now: () => performance.now(), after: (ms, act) => void setTimeout(act, ms).unref() }

export class QueueFull extends ModelError {
  constructor(limit: number) {
    super(
      'unavailable',
      `${limit} requests are waiting for the model, and more of them are yours than anyone else's. Send your message ` +
        'again when some of your sessions have finished, or ask an admin for more backends or a higher THREADSMITH_QUEUE_LIMIT.',
    )
  }
}

/** The backends have changed, so the job's choices are out of date. */
export class Rerouted extends Error {}

export interface Slot {
  choice: Choice
  release(work?: Work): void
}

export interface Dispatcher {
  clock: Clock
  limit: number
  scheduler: Pick<Scheduler, 'waiting' | 'view' | 'forget'>
  /** Throws `QueueFull`, `Rerouted` or the signal's reason. `onPlace` ends with undefined if it was ever called. */
  acquire(job: Job, signal: AbortSignal, onPlace?: (place: Forecast | undefined) => void): Promise<Slot>
  /** Sends the waiting jobs back to their callers, who return with new choices and their old time of arrival. */
  reroute(): void
}

interface Waiter {
  settle(outcome: Slot | { error: unknown }): void
  tell(place: Forecast): void
}

export function createDispatcher(limit: number, clock = REAL_CLOCK, policy?: Policy): Dispatcher {
  const scheduler = createScheduler(policy)
  const waiters = new Map<Job, Waiter>()
  let ticking = false

  function assign(): void {
    for (const { job, choice } of scheduler.assign(clock.now())) {
      const release = (work?: Work): void => {
        scheduler.finish(job, clock.now(), work)
        assign()
      }
      waiters.get(job)!.settle({ choice, release })
    }
    if (ticking || waiters.size === 0) return
    ticking = true
    clock.after(TICK_MS, () => {
      ticking = false
      assign()
      for (const [job, place] of forecast(waiters.keys(), scheduler.view(clock.now()))) waiters.get(job)?.tell(place)
    })
  }

  /** A full queue turns away the latest job of whoever has the most, so that a flood shuts nobody else out. */
  function shed(): void {
    const chats = [...waiters.keys()].filter(({ lane }) => lane)
    if (chats.length <= limit) return
    const counts = new Map<string, number>()
    for (const { person } of chats) counts.set(person, (counts.get(person) ?? 0) + 1)
    const most = Math.max(...counts.values())
    waiters.get(chats.findLast(({ person }) => counts.get(person) === most)!)!.settle({ error: new QueueFull(limit) })
  }

  return {
    clock,
    limit,
    scheduler,
    acquire: (job, signal, onPlace) =>
      new Promise((resolve, reject) => {
        signal.throwIfAborted()
        let told = false
        const settle: Waiter['settle'] = (outcome) => {
          waiters.delete(job)
          scheduler.remove(job)
          signal.removeEventListener('abort', leave)
          if (told) onPlace?.(undefined)
          if ('error' in outcome) reject(outcome.error)
          else resolve(outcome)
        }
        const leave = (): void => settle({ error: signal.reason })
        const tell = (place: Forecast): void => {
          told = true
          onPlace?.(place)
        }
        signal.addEventListener('abort', leave)
        waiters.set(job, { settle, tell })
        scheduler.add(job)
        assign()
        shed()
      }),
    reroute() {
      for (const [job, waiter] of waiters) if (job.lane) waiter.settle({ error: new Rerouted() })
    },
  }
}
