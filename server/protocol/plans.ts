import { z } from 'zod'

const MAX_PLAN_STEPS = 100

export const PlanAction = z.enum([
  'create_file',
  'modify_file',
  'delete_file',
  'run_tests',
  'run_lint',
  'install_deps',
  'review_code',
  'refactor',
  'research',
  'execute_code',
  'custom',
])
export type PlanAction = z.infer<typeof PlanAction>

export const PlanStep = z.object({
  step: z.number().int().min(0).max(10_000),
  action: PlanAction,
  target: z.string().trim().max(1_000),
  description: z.string().trim().max(10_000),
  requires_approval: z.boolean().default(false),
  estimated_complexity: z.enum(['low', 'medium', 'high']).default('low'),
  dependencies: z.array(z.number().int()).max(MAX_PLAN_STEPS).default([]),
})
export type PlanStep = z.infer<typeof PlanStep>

export const PlanSteps = z.array(PlanStep).min(1).max(MAX_PLAN_STEPS)

export const PlanContent = z.object({
  steps: PlanSteps,
  estimated_files: z.array(z.string().max(1_000)).max(1_000).default([]),
  risks: z.array(z.string().max(2_000)).max(50).default([]),
})
export type PlanContent = z.infer<typeof PlanContent>

export const StepStatus = z.enum(['pending', 'in_progress', 'completed', 'failed', 'skipped'])
export type StepStatus = z.infer<typeof StepStatus>
