// Small planners write as if the repository were empty. This mends their plans before people see them.
import { posix } from 'node:path'
import { withoutSteps } from '../../protocol/plan-rules.ts'
import type { PlanContent, PlanStep } from '../../protocol/plans.ts'
import { isTestFile } from '../evidence.ts'

const WRITES: PlanStep['action'][] = ['create_file', 'modify_file']
const ABOUT_TESTS = /(?<![a-z])(py|unit|vi)?test|\bspecs?\b|coverage/i

function renumbered(steps: PlanStep[]): PlanStep[] {
  const numberOf = (old: number): number => steps.findIndex(({ step }) => step === old) + 1
  return steps.map((step) => ({ ...step, step: numberOf(step.step), dependencies: step.dependencies.map(numberOf) }))
}

export interface Setting {
  existing: string[]
  /** What people said. */
  asked: string
  /** How the tests fail before any change. It may take a run of them. */
  failures(): Promise<string>
}

/**
 * Steps that would write existing tests anew, though nobody asked. Tests that fail now already say what is wanted;
 * written again they get invented results, to which the debugger then bends right code.
 */
async function needless(steps: PlanStep[], { existing, asked, failures }: Setting): Promise<PlanStep[]> {
  const onTests = steps.filter(
    ({ action, target }) => WRITES.includes(action) && isTestFile(target) && existing.includes(posix.normalize(target)),
  )
  if (ABOUT_TESTS.test(asked) || onTests.length === steps.length) return []
  const failing = onTests.some(({ action }) => action === 'modify_file') ? await failures() : ''
  return onTests.filter(({ action, target }) => action === 'create_file' || failing.includes(posix.basename(target)))
}

export async function tidyPlan(plan: PlanContent, setting: Setting): Promise<PlanContent> {
  // People must not be asked to approve "create" for what would rewrite a file.
  const steps = plan.steps.map((step) =>
    step.action === 'create_file' && setting.existing.includes(posix.normalize(step.target))
      ? { ...step, action: 'modify_file' as const }
      : step,
  )
  const dropped = await needless(plan.steps, setting)
  if (dropped.length === 0) return { ...plan, steps }
  const numbers = dropped.map(({ step }) => step)
  const estimated_files = plan.estimated_files.filter((path) => !dropped.some(({ target }) => target === path))
  return { ...plan, steps: renumbered(withoutSteps(steps, numbers)), estimated_files }
}
