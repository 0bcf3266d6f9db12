import type { Check } from '../../server/protocol/checks.ts'

export type StepState = Check['state'] | 'open'

const WORST_FIRST: Check['state'][] = ['missing', 'working', 'warning', 'ok']

/** A backend's check bears that backend's name, so these are told by what they are not. */
export function isAboutModels({ name }: Check): boolean {
  return !/^(Sandbox|Slack)\b/.test(name)
}

/** The worst of some checks. Search works without embeddings, so they hold no step up. */
export function stateOf(checks: Check[]): StepState {
  const needed = checks.filter(({ name }) => !/^Embeddings( on |$)/.test(name))
  return WORST_FIRST.find((state) => needed.some((check) => check.state === state)) ?? 'open'
}

export function isDone(state: StepState): boolean {
  return state === 'ok' || state === 'warning'
}
