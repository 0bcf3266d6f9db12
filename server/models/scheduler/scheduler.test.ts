import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { GPU_SPEEDS } from '../../../ops/bench/pool/constants.ts'
import { POLICIES } from '../../../ops/bench/pool/policies.ts'
import { percentile } from '../../../ops/bench/figures/percentile.ts'
import { agentStep, replay } from '../../../ops/bench/pool/replay.ts'
import { BACKGROUND_PATIENCE_MS, createScheduler } from './core.ts'
import { createDispatcher, QueueFull } from './dispatcher.ts'
import { forecast } from './forecast.ts'

const on = (backends, slots = 1, model = 'm') => [...backends].map((backend) => ({ backend, model, slots }))
let lanes = 0
const job = (fields) => ({
  person: 'ann',
  lane: `lane${lanes++}`,
  tokens: 1_000,
  arrivedAt: 0,
  choices: on('a'),
  ...fields,
})
const WORK = { promptTokens: 1_000, outputTokens: 100 }

function started(scheduler, now, ...jobs) {
  for (const one of jobs) scheduler.add(one)
  return scheduler.assign(now).map(({ job: { person }, choice }) => `${person}@${choice.backend}`)
}

test('no slot is overfilled, no backend holds two models, and every job gets its turn', () => {
  const SLOTS = { a: 1, b: 3, c: 2 }
  const arrival = fc.record({
    person: fc.constantFrom('ann', 'bob', 'cy'),
    model: fc.constantFrom('m', 'n'),
    backends: fc.subarray(Object.keys(SLOTS), { minLength: 1 }),
    lane: fc.nat(5),
    afterMs: fc.nat(4_000),
    takesMs: fc.nat(20_000),
    continues: fc.boolean(),
  })
  const holds = (arrivals) => {
    const scheduler = createScheduler()
    const running = new Map()
    const todo = [...arrivals]
    for (let now = 0, due = 0; todo.length + running.size + scheduler.waiting.size > 0; now += 1_000) {
      if (now > 3_600_000) throw new Error('A job starves.')
      for (const [one, { until }] of running) {
        if (until > now) continue
        running.delete(one)
        scheduler.finish(one, now, { ...WORK, cachedTokens: 0, loadMs: 2_000, continues: one.continues })
      }
      while (todo[0] && due <= now) {
        const { backends, model, lane, afterMs, ...rest } = todo.shift()
        const choices = backends.map((backend) => ({ backend, model, slots: SLOTS[backend] }))
        scheduler.add(job({ ...rest, lane: `l${lane}`, session: `l${lane}`, choices, arrivedAt: now }))
        due += afterMs
      }
      for (const { job: one, choice } of scheduler.assign(now)) {
        const beside = [...running.values()].filter(({ backend }) => backend === choice.backend)
        if (beside.length >= choice.slots || beside.some(({ model }) => model !== choice.model)) return false
        running.set(one, { ...choice, until: now + one.takesMs })
      }
    }
    return true
  }
  const property = fc.property(
    fc.array(arrival, { maxLength: 30 }),
    (arrivals) => void expect(holds(arrivals)).toBe(true),
  )
  fc.assert(property, { seed: 7, numRuns: 100 })
})

describe('people', () => {
  test('fill every slot, and share by tokens instead of by requests', () => {
    const scheduler = createScheduler()
    const many = (person, tokens) => Array.from({ length: 6 }, () => job({ person, tokens, choices: on('a', 6) }))
    const order = started(scheduler, 0, ...many('big', 5_000), ...many('small', 1_000))
    expect(order.toSorted()).toEqual(['big@a', ...Array(5).fill('small@a')])
  })

  test('earn no credit by being away', () => {
    const scheduler = createScheduler()
    started(scheduler, 0, job({ tokens: 1e6, choices: on('a', 5) }))
    const two = (person) => Array.from({ length: 4 }, () => job({ person, choices: on('a', 5) }))
    expect(started(scheduler, 0, ...two('ann'), ...two('bob'))).toEqual(['bob@a', 'ann@a', 'bob@a', 'ann@a'])
  })

  test('come before indexing, which still gets a turn now and then', () => {
    const scheduler = createScheduler()
    const indexing = job({ person: '', choices: on('e'), yieldsTo: 'a' })
    expect(started(scheduler, 0, indexing, job(), job())).toEqual(['ann@a'])
    expect(started(scheduler, BACKGROUND_PATIENCE_MS)).toEqual(['@e'])
  })

  test.each([
    [1, []],
    [2, ['@e']],
  ])('hold indexing back while they fill a backend: one person on %i slots', (slots, expected) => {
    const scheduler = createScheduler()
    started(scheduler, 0, job({ choices: on('a', slots) }))
    expect(started(scheduler, 0, job({ person: '', choices: on('e'), yieldsTo: 'a' }))).toEqual(expected)
  })

  test('are told their place, in the order in which they will be served', () => {
    const scheduler = createScheduler()
    const first = job()
    started(scheduler, 0, first)
    scheduler.finish(first, 4_000, WORK)
    const jobs = [job(), job(), job(), job({ person: 'bob', arrivedAt: 1 })]
    started(scheduler, 4_000, job())
    started(scheduler, 4_000, ...jobs)
    const places = forecast(scheduler.waiting, scheduler.view(4_000))
    expect(jobs.map((one) => places.get(one).position)).toEqual([2, 3, 4, 1])
    expect(places.get(jobs[0]).expectedWaitMs).toBe(8_000)
  })

  test('with the most requests are the ones whom a full queue refuses', async () => {
    const dispatcher = createDispatcher(2)
    const stop = new AbortController()
    const ask = (person) => dispatcher.acquire(job({ person }), stop.signal).catch((error) => error)
    const [, waits, refused, other] = ['ann', 'ann', 'ann', 'bob'].map(ask)
    expect(await refused).toBeInstanceOf(QueueFull)
    stop.abort('left')
    expect([await waits, await other]).toEqual(['left', 'left'])
  })
})

describe('a lane', () => {
  function returning(tokens) {
    const scheduler = createScheduler()
    const first = job({ lane: 'mine', tokens })
    started(scheduler, 0, first)
    scheduler.finish(first, 5_000, { ...WORK, promptTokens: tokens })
    started(scheduler, 5_000, job({ person: 'bob' }))
    return [scheduler, started(scheduler, 5_000, job({ lane: 'mine', tokens, arrivedAt: 5_000, choices: on('ba') }))]
  }

  test('moves when its prefix is cheaper to read again than to wait for', () => {
    expect(returning(2_000)[1]).toEqual(['ann@b'])
  })

  test('waits for a long prefix, until the wait has cost as much', () => {
    const [scheduler, atOnce] = returning(20_000)
    expect([atOnce, started(scheduler, 24_000), started(scheduler, 25_000)]).toEqual([[], [], ['ann@b']])
  })
})

describe('in simulated time', () => {
  const crowd = (count, person, { startMs = 0, model = () => 'm', steps = 20 } = {}) =>
    Array.from({ length: count }, (_, index) => ({
      person,
      startMs: startMs + 100 * index,
      gapMs: 2_000,
      steps: Array.from({ length: steps }, (_step, step) => ({ ...agentStep(step), model: model(index) })),
    }))
  const run = (policy, all, pool) =>
    replay({ gpus: 2, slots: 4, cachedLanes: 13, speeds: GPU_SPEEDS, ...pool }, POLICIES[policy](), all)

  test('sessions that fit the caches are read hardly more than once', () => {
    const { readTokens, busy } = run('threadsmith', crowd(25, 'ann'))
    expect(readTokens).toBeLessThan(1.25 * 25 * (3_000 + 19 * 800))
    expect(busy).toBeGreaterThan(0.9)
  })

  test('with small caches, keeping a slot through a tool call spares most of the reading', () => {
    const [ours, plain] = ['threadsmith', 'first come, first served'].map((policy) =>
      run(policy, crowd(25, 'ann'), { cachedLanes: 4 }),
    )
    expect(ours.readTokens).toBeLessThan(plain.readTokens / 2)
  })

  test('a flood does not hold up a second person', () => {
    const all = [...crowd(20, 'ann'), ...crowd(1, 'bob', { startMs: 30_000 })]
    const [ours, plain] = ['threadsmith', 'first come, first served'].map((policy) =>
      percentile(run(policy, all).waits.get('bob'), 0.95),
    )
    expect(ours).toBeLessThan(plain / 4)
  })

  test('one GPU with two models gives each a turn, and spends a tenth of its time at most on loading', () => {
    const { loads, ms, waits } = run('threadsmith', crowd(4, 'ann', { model: (index) => `m${index % 2}` }), { gpus: 1 })
    expect((loads - 2) * GPU_SPEEDS.loadSeconds * 1_000).toBeLessThan(ms / 10)
    expect(Math.max(...waits.get('ann'))).toBeLessThan(120_000)
  })
})
