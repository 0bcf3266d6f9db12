import { z } from 'zod'
import type { Check } from './checks.ts'
import { PoolView } from './pool.ts'

export const ProcessView = z.object({
  /** Its host and process id, as in a backend's `worker`. */
  name: z.string(),
  version: z.string(),
  api: z.boolean(),
  worker: z.boolean(),
  /** `unfit`: it lacks a model, a sandbox or room on its disk. */
  state: z.enum(['ready', 'unfit', 'draining']),
  /** The sessions that it is working on. */
  jobs: z.number(),
})
export type ProcessView = z.infer<typeof ProcessView>

/** The pools of all live workers as one. */
export const FleetView = PoolView.extend({ processes: z.array(ProcessView) })
export type FleetView = z.infer<typeof FleetView>

/** What a process tells the others every second. */
export interface ProcessReport extends ProcessView {
  /** Its weight in the sharing of jobs. Zero while it takes none. */
  weight: number
  checks: Check[]
  pool: PoolView
  embedder: { name: string; key: string; dimensions: number } | null
}
