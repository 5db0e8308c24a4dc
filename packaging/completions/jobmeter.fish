# The program knows the answers.
function __jobmeter_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l answer ($words[1] --complete $words[2..] "$typed" 2>/dev/null)
    set -l option (string match -r -- '^--[^=]*=' "$typed")
    switch "$answer[1]"
        case words
            string join \n -- "$option"$answer[2..]
        case files
            string join \n -- "$option"(__fish_complete_path (string replace -r -- '^--[^=]*=' '' "$typed"))
        case 'command*'
            set -e words[1..(string replace 'command ' '' $answer[1])]
            complete -C (string join ' ' -- (string escape -- $words) "$typed")
    end
end
complete -c jobmeter -f -a '(__jobmeter_complete)'
