// What the sessions of the load benchmark do. The model keeps no state: a request tells it where its run stands.
import type { Asked, Pace, Said } from './model.ts'
import { modulePath, moduleText } from './product.ts'

/** A little over what each of four requests gets from the GPU of `../pool/constants.ts`, which is 18 tokens a second. */
export const PACE: Pace = { firstTokenMs: 500, tokensPerSecond: 20 }
export const FILES = 200

const THOUGHT =
  'The totals of this region are rounded before the rate is applied, which would explain the cent that is missing. ' +
  'I will take the modules one at a time, and keep each change small enough to be checked by itself.'

/** A request, numbered so that no two runs write or read the same text. */
export function requestFor(run: number, steps: number): string {
  return `Mend the totals. Job ${run} takes ${steps} steps.`
}

/** Of ten steps, four read, three edit, two write a new file and one runs a command. */
function callFor(run: number, step: number): Said['call'] {
  const n = run * 100 + step
  const latest = `src/region-${n - (step % 5)}.js`
  const read = { name: 'read_file', arguments: { path: modulePath(n % (FILES - 1)) } }
  const edit = (old: string): Said['call'] => ({
    name: 'edit_file',
    arguments: { path: latest, old_text: old, new_text: `${old} /* step ${n} */` },
  })
  if (step % 5 === 0) return { name: 'write_file', arguments: { path: latest, content: moduleText(n) } }
  if (step % 5 === 2) return edit('let sum = 0')
  if (step % 10 === 4) return edit('sum += price * quantity')
  if (step % 10 === 9) return { name: 'shell_command', arguments: { command: `grep -n sum ${latest}` } }
  return read
}

/** Once the time is over, a run ends at its next step. */
export function nextReply({ body }: Asked, isOver: boolean): Said & { run: number } {
  const since = body.toString('utf8', body.lastIndexOf('Mend the totals. Job'))
  const [run, steps] = /Job (\d+) takes (\d+)/.exec(since)!.slice(1).map(Number) as [number, number]
  const step = since.split('"role":"tool"').length - 1
  if (step >= steps || isOver) return { run, text: `The totals of job ${run} are mended.` }
  return { run, text: `Step ${step} of job ${run}. ${THOUGHT}`, call: callFor(run, step) }
}
