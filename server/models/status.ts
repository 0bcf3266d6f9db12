import { hostname } from 'node:os'
import type { Check } from '../protocol/checks.ts'
import type { BackendView } from '../protocol/pool.ts'
import type { Backend } from './backend.ts'
import type { PoolParts } from './pool.ts'
import type { ModelSettings } from './types.ts'

export const WORKER = `${hostname()}:${process.pid}`

export function viewOf(
  backend: Backend,
  { health, dispatcher, meter }: PoolParts,
  { placement = {} }: ModelSettings,
): BackendView {
  const { name, gpu = null } = backend
  const { provider, model, slots, windowTokens = null, starting, problem: own } = backend.standing()
  const { scheduler, clock } = dispatcher
  const load = scheduler.view(clock.now()).load(name)
  const problem = health.problem(backend) ?? own ?? null
  return {
    name,
    worker: WORKER,
    provider,
    gpu,
    health: problem ? 'down' : starting ? 'starting' : 'up',
    problem,
    model: load.model ?? model ?? null,
    windowTokens,
    roles: Object.entries(placement).flatMap(([role, names]) => (names.includes(name) ? [role] : [])),
    slots,
    busy: load.running,
    queue: [...scheduler.waiting].filter(({ choices }) => choices.some((choice) => choice.backend === name)).length,
    ...meter.lately(name),
  }
}

/** While any backend can serve, the loss of another stops no run. */
export function poolChecks(bySource: Check[][], backends: string[], { placement = {} }: ModelSettings): Check[] {
  const serves = (checks: Check[]): boolean =>
    checks[0]?.name !== 'Gemini' && checks.every(({ state }) => state !== 'missing')
  const soften = (check: Check): Check => (check.state === 'missing' ? { ...check, state: 'warning' } : check)
  const checks = bySource.some(serves) ? bySource.flat().map(soften) : bySource.flat()
  const unknown = [...new Set(Object.values(placement).flat())].filter((name) => !backends.includes(name))
  if (unknown.length === 0 || checks.some(({ state }) => state === 'working')) return checks
  const detail = `No backend is called ${unknown.join(' or ')}. There are: ${backends.join(', ')}.`
  return [...checks, { name: 'Placement', state: 'warning', detail, fix: 'Correct THREADSMITH_PLACEMENT.' }]
}
