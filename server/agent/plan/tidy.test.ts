import { expect, test } from 'vitest'
import { PlanContent } from '../../protocol/plans.ts'
import { tidyPlan } from './tidy.ts'

function tidied(asked, ...rows) {
  const steps = rows.map(([action, target], at) => ({ step: at + 1, action, target, description: '' }))
  const plan = PlanContent.parse({
    steps: steps.map((step) => ({ ...step, dependencies: step.step > 1 ? [step.step - 1] : [] })),
    estimated_files: rows.map(([, target]) => target).filter(Boolean),
  })
  const existing = ['cart.js', 'cart.test.js', 'tax.test.js']
  return tidyPlan(plan, { existing, asked, failures: async () => 'FAILED discounts\n  at /workspace/cart.test.js:4' })
}

test.each([
  ['create_file', 'tax.test.js'],
  ['modify_file', 'cart.test.js'],
])('an unasked %s %s is left out, and the other steps close up', async (...step) => {
  expect(await tidied('Add the latest discount', ['create_file', 'cart.js'], step, ['run_tests', ''])).toMatchObject({
    steps: [
      { step: 1, action: 'modify_file', target: 'cart.js' },
      { step: 2, action: 'run_tests', dependencies: [1] },
    ],
    estimated_files: ['cart.js'],
  })
})

test.each([
  ['Add a discount, with a test', 'create_file', 'cart.test.js'],
  ['Raise the tax', 'modify_file', 'tax.test.js'],
  ['Add a discount', 'create_file', 'discount.test.js'],
])('"%s" keeps %s %s', async (asked, ...step) => {
  expect((await tidied(asked, ['modify_file', 'cart.js'], step)).steps).toHaveLength(2)
})

test('a plan is never emptied', async () => {
  expect((await tidied('Cover it', ['create_file', 'cart.test.js'])).steps).toMatchObject([{ action: 'modify_file' }])
})
