// Runs lanes against simulated backends through the scheduler alone, in a few milliseconds.
import { createScheduler } from '../../../server/models/scheduler/core.ts'
import type { Job, Policy } from '../../../server/models/scheduler/types.ts'
import type { Speeds } from './constants.ts'
import { createClock, createGpu, type SimulatedRequest } from './simulator.ts'

const TICK_MS = 250

export interface ReplayedLane {
  person: string
  startMs: number
  /** Between a reply and the next request. */
  gapMs: number
  steps: Omit<SimulatedRequest, 'lane'>[]
}

export interface SimulatedPool {
  gpus: number
  slots: number
  cachedLanes: number
  speeds: Speeds
}

export interface Replayed {
  ms: number
  /** The share of the slots' time in which they were held. */
  busy: number
  readTokens: number
  loads: number
  waits: Map<string, number[]>
}

/** 3,000 tokens at first, then 800 in and 300 out a step. */
export function agentStep(step: number): Pick<SimulatedRequest, 'promptTokens' | 'outputTokens'> {
  return { promptTokens: 3_000 + step * (800 + 300), outputTokens: 300 }
}

export function replay(pool: SimulatedPool, policy: Policy, lanes: ReplayedLane[]): Replayed {
  const clock = createClock()
  const scheduler = createScheduler(policy)
  const gpus = Array.from({ length: pool.gpus }, () => createGpu(clock, pool.speeds, pool.cachedLanes))
  const starts = new Map<Job, (gpu: number) => void>()
  const waits = new Map(lanes.map(({ person }) => [person, [] as number[]]))
  let unfinished = lanes.length

  function assign(): void {
    for (const { job, choice } of scheduler.assign(clock.now())) starts.get(job)!(Number(choice.backend))
  }

  function ask({ person, gapMs, steps }: ReplayedLane, lane: string): void {
    const [step, ...rest] = steps
    const choices = gpus.map((_, index) => ({ backend: String(index), model: step!.model, slots: pool.slots }))
    const job: Job = { person, session: lane, lane, tokens: step!.promptTokens, arrivedAt: clock.now(), choices }
    starts.set(job, (index) => {
      waits.get(person)!.push(clock.now() - job.arrivedAt)
      gpus[index]!.serve({ ...step!, lane }, (work) => {
        scheduler.finish(job, clock.now(), { ...work, continues: rest.length > 0 })
        assign()
        if (rest.length === 0) unfinished--
        else clock.after(gapMs, () => ask({ person, startMs: 0, gapMs, steps: rest }, lane))
      })
    })
    scheduler.add(job)
    assign()
  }

  const tick = (): void => clock.after(TICK_MS, () => (assign(), tick()))
  tick()
  lanes.forEach((lane, index) => clock.after(lane.startMs, () => ask(lane, String(index))))
  while (unfinished > 0) clock.step()
  const sum = (name: 'slotMs' | 'readTokens' | 'loads'): number =>
    gpus.reduce((total, gpu) => total + gpu.totals[name], 0)
  const busy = sum('slotMs') / (clock.now() * pool.gpus * pool.slots)
  return { ms: clock.now(), busy, readTokens: sum('readTokens'), loads: sum('loads'), waits }
}
