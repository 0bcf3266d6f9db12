// All live processes as one, for the pool page and the list of what runs lack.
import type { Check } from '../protocol/checks.ts'
import type { PoolView } from '../protocol/pool.ts'
import type { FleetView, ProcessReport } from '../protocol/processes.ts'

export const NO_WORKER: Check = {
  name: 'Workers',
  state: 'missing',
  detail: 'No worker is running, so runs wait.',
  fix: 'Start "threadsmith worker" with the same DATABASE_URL.',
}

/** A hosted fallback alone does not make up for the backends of its own that a worker has lost. */
export function usableSlots({ backends }: PoolView): number {
  const own = backends.filter(({ provider }) => provider !== 'gemini')
  const up = (own.length > 0 ? own : backends).filter(({ health }) => health === 'up')
  return up.reduce((sum, { slots }) => sum + Math.max(1, slots), 0)
}

/** All processes choose alike. Were each to use its own model, they would embed everything by turns for ever. */
export function chosenEmbedder<Report extends ProcessReport>(reports: Report[]): Report | undefined {
  const able = reports.filter(({ embedder }) => embedder)
  const key = able.map(({ embedder }) => embedder!.key).sort()[0]
  return able.find(({ embedder }) => embedder!.key === key)
}

export function fleetView(reports: ProcessReport[]): FleetView {
  const sorted = reports.toSorted((a, b) => a.name.localeCompare(b.name))
  const pools = sorted.filter(({ worker }) => worker).map(({ pool }) => pool)
  const sum = (read: (pool: PoolView) => number): number => pools.reduce((all, pool) => all + read(pool), 0)
  const embedding = chosenEmbedder(reports)?.pool.embedding ?? pools.find((pool) => pool.embedding)?.embedding
  return {
    backends: pools.flatMap(({ backends }) => backends),
    queue: { waiting: sum(({ queue }) => queue.waiting), limit: sum(({ queue }) => queue.limit) },
    embedding: embedding ? { ...embedding, waitingTexts: sum((pool) => pool.embedding?.waitingTexts ?? 0) } : null,
    processes: sorted.map(({ name, version, api, worker, state, jobs }) => ({
      name,
      version,
      api,
      worker,
      state,
      jobs,
    })),
  }
}

/** The checks of the first process, then of the others under their names. While one worker is fit, nothing is missing. */
export function fleetChecks([own, ...others]: [ProcessReport, ...ProcessReport[]]): Check[] {
  const workers = [own, ...others].filter(({ worker }) => worker)
  const someFit = workers.some(({ state }) => state === 'ready')
  const soften = (check: Check): Check =>
    someFit && check.state === 'missing' ? { ...check, state: 'warning' } : check
  const named = others.flatMap(({ name, checks }) =>
    checks.map((check) => ({ ...check, name: `${check.name} on ${name}` })),
  )
  const checks = [...own.checks, ...named].map(soften)
  if (workers.length === 0) checks.push(NO_WORKER)
  const chosen = chosenEmbedder(workers)?.embedder
  if (workers.some(({ embedder }) => embedder && embedder.key !== chosen?.key))
    checks.push({
      name: 'Embeddings',
      state: 'warning',
      detail: `The workers have different embedding models. All use ${chosen!.name} while a worker with it is up.`,
      fix: 'Give every worker the same THREADSMITH_EMBEDDING_MODEL.',
    })
  return checks
}
