//! The words that may follow a number without changing it.

/// Each unit's spellings, without a plural's `s`. The first is its name.
const UNITS: &str = "°,degree,deg,度 %,percent $,dollar,usd cent euro yuan,元 radian,rad unit \
    mm,millimeter,millimetre cm,centimeter,centimetre,厘米 m,meter,metre,米 \
    km,kilometer,kilometre,千米 inch,inche,in foot,feet,ft yard,yd mile,mi acre mph \
    mg,milligram g,gram,克 kg,kilogram,千克 ounce,oz pound,lb ton \
    ml,milliliter,millilitre l,liter,litre gallon quart pint cup \
    s,second,秒 minute,min,分钟 hour,hr,h,小时 day,天 week month year \
    square,sq cubic per,/";

/// The name of the unit that a word spells.
pub fn named(word: &str) -> Option<&'static str> {
    let word = word.to_lowercase();
    let singular = word.strip_suffix('s').filter(|rest| rest.len() > 1).unwrap_or(&word);
    let unit = UNITS.split(' ').find(|unit| unit.split(',').any(|form| form == singular))?;
    unit.split(',').next()
}
