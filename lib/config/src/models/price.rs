//! What tokens cost.

use tc_events::Usage;

use crate::settings::models::Price;

impl Price {
    /// The cost of a response, in USD.
    pub fn cost(&self, usage: &Usage) -> f64 {
        let (input_times, output_times) = self.factors(usage.prompt());
        let prompt = usage.input as f64 * self.input
            + usage.cache_read as f64 * self.cache_read.unwrap_or(self.input)
            + usage.cache_write as f64 * self.cache_write.unwrap_or(self.input);
        (prompt * input_times + usage.output as f64 * self.output * output_times) / 1e6
    }

    /// The most that a prompt of so many tokens can cost, and the cost of each token that follows it.
    pub fn worst_case(&self, prompt: u64) -> (f64, f64) {
        let (input_times, output_times) = self.factors(prompt);
        let dearest =
            self.cache_write.into_iter().chain(self.cache_read).fold(self.input, f64::max);
        (prompt as f64 * dearest * input_times / 1e6, self.output * output_times / 1e6)
    }

    pub(super) fn is_sound(&self) -> bool {
        let (input_times, output_times) = self.factors(u64::MAX);
        let rates = [self.input, self.output, input_times, output_times];
        rates.into_iter().chain(self.cache_read).chain(self.cache_write).all(|rate| rate >= 0.0)
    }

    fn factors(&self, prompt: u64) -> (f64, f64) {
        let long = self.long_prompt.filter(|long| prompt > long.above);
        long.map_or((1.0, 1.0), |long| (long.input_times, long.output_times))
    }
}
